/* What the commands on string values share: those of bitmaps and HyperLogLogs too. */
#pragma once

#include "core/resp/request.h"
#include "store/exec/args.h"
#include "store/exec/caller.h"
#include "store/exec/command.h"
#include "store/exec/effect.h"
#include "store/exec/reply.h"

/* A missing key reads as the empty string. */
static inline struct str string_or_empty(const struct entry *entry) {
    return entry ? entry_string(entry) : STR("");
}

static inline void reply_string_or_null(struct call *c, const struct entry *entry) {
    if (entry) return reply_entry_string(c, entry);
    reply_null(c);
}

/* The longest that a command may make a string. A log, or a primary, may have had a higher limit. */
static inline uint64_t string_len_max(const struct call *c) {
    if (UNLIKELY(c->caller->replays)) return BLOB_LEN_MAX;
    return MIN((uint64_t)setting_proto_max_bulk_len.number, BLOB_LEN_MAX);
}

/* Journals the write as an unconditional SET. The deadline is as for db_set_string(). */
static inline void restate_as_set(const struct key *key, struct str value, int64_t deadline_ms) {
    if (deadline_ms == DEADLINE_NONE)
        EFFECT_RESTATE(key->call, STR("SET"), key->name, value);
    else if (deadline_ms == DEADLINE_KEEP)
        EFFECT_RESTATE(key->call, STR("SET"), key->name, value, STR("KEEPTTL"));
    else
        EFFECT_RESTATE(key->call, STR("SET"), key->name, value, STR("PXAT"), INT_STR(deadline_ms));
}
