/* What DEBUG's subcommands share. */
#pragma once

#include "store/exec/command.h"
#include "store/keyspace/db.h"

#define DEBUG_FLAGS (CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_PROTECTED)

#define DEBUG_COMMAND_WITH(id, word, count, syntax, text, ...)                                               \
    COMMAND(debug_##id, .name = "debug|" word, .handler = cmd_debug_##id, .arity = (count),                  \
            .flags = DEBUG_FLAGS, .docs = {"server", "1.0.0", "O(1)", syntax, text}, __VA_ARGS__)
#define DEBUG_COMMAND(id, word, count, syntax, text)                                                         \
    DEBUG_COMMAND_WITH(id, word, count, syntax, text, .span = SPAN_ALONE)

/* Whether DEBUG SET-DISABLE-DENY-SCRIPTS has opened this command to scripts. */
bool debug_is_open_to_scripts(const struct command *command);
/* The key that an argument names, expired or not, and with no side effect. */
const struct entry *debug_find_entry(struct call *c, int index);
