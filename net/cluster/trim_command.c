/* TRIMSLOTS. A primary empties, in the background, every slot that is neither its own nor on its way to it
 * (store/cluster/trim.h). So this has only to find out whether that covers the slots asked for. */
#include "net/cluster/commands.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/keyspace/custody.h"

enum { FIRST_RANGE_ARG = 3 };

static void cmd_trimslots(struct call *c) {
    if (!routes.enabled) return reply_error(c, ERR_CLUSTER_DISABLED);
    if (!STR_IS(c->argv[1], "RANGES")) return reply_error(c, "ERR missing ranges argument");
    int64_t range_count, bound_count = c->argc - FIRST_RANGE_ARG;
    if (!arg_int64(c, 2, &range_count)) return;
    if (bound_count % 2 || range_count != bound_count / 2)
        return reply_error(c, "ERR invalid number of ranges");
    struct slot_set slots = {0};
    struct buf why = {0};
    if (!parse_slot_ranges(c->argv + FIRST_RANGE_ARG, (size_t)range_count, &slots, &why)) {
        reply_error(c, why.ptr);
        return buf_free(&why);
    }

    if (routes.standing != STANDING_PRIMARY) return reply_error(c, "ERR only a primary trims slots");
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        bool is_kept = routes_own(slot) || (custody.import_count && slot_set_has(&custody.importing, slot));
        if (is_kept && slot_set_has(&slots, slot))
            return reply_errorf(c, "ERR the slot %d is served by this node", slot);
    }
    reply_ok(c);
}
COMMAND(trimslots, .name = "trimslots", .handler = cmd_trimslots, .arity = -5, .flags = CMD_WRITE,
        .acl = ACL_KEYSPACE | ACL_DANGEROUS,
        .docs = {"server", "8.4.0", "O(1)", "RANGES numranges:int (start:int end:int)...",
                 "Confirm that these slots of other nodes are emptied here, which a primary does unasked."});
