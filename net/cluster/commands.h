/* What the CLUSTER subcommands share. */
#pragma once

#include "net/cluster/directory.h"
#include "store/exec/reply.h"

/* Declares cluster|NAME, whose handler is cmd_ID. A server that is not in cluster mode refuses it. */
#define CLUSTER_COMMAND(id, subcommand, ...)                                                                 \
    static void guarded_##id(struct call *c) {                                                               \
        routes.enabled ? cmd_##id(c) : reply_error(c, ERR_CLUSTER_DISABLED);                                 \
    }                                                                                                        \
    COMMAND(cluster_##id, .name = "cluster|" subcommand, .handler = guarded_##id, __VA_ARGS__)

#define CLUSTER_ASKS (CMD_LOADING | CMD_STALE)
#define CLUSTER_CHANGES (CMD_ADMIN | CMD_STALE | CMD_NO_ASYNC_LOADING)
#define CLUSTER_VARIES "nondeterministic_output"

/* Adds the slots of so many pairs of a first and a last. False, with the error to reply, if they are unsound.
 */
bool parse_slot_ranges(const struct str *bounds, size_t count, struct slot_set *slots, struct buf *why);
