/* One run of one command. A handler parses, acts, states its effects and replies once. It knows no
 * thread, shard or socket: whatever its declaration asks for is in hand. */
#pragma once

#include "core/base/str.h"
#include "core/memory/arena.h"
#include "core/resp/output.h"

struct call {
    const struct str *argv; /* Valid until the handler returns. argv[0] is the name. */
    int argc;
    int db_index;
    int resp;          /* 2 or 3. */
    int64_t now_ms;    /* Unix time. It stands still for a whole step. */
    int64_t expiry_ms; /* What deadlines are compared with: now_ms, or in a replay the beginning of time. */
    const struct command *command;
    struct caller *caller;
    struct output *out;

    /* The rest is the engine's. */
    struct lane *lane;
    const struct step *step;
    struct stats *stats;
    struct arena *scratch;
    const struct meeting *meeting; /* NULL if only one shard is in hand. */
    struct shard *shard;
    int hashed_arg; /* Planning has hashed this argument already. */
    uint64_t hash;
    struct db *hashed_db;
    uint32_t likely_ref;             /* Where prefetching saw that key. It may be anything. */
    uint32_t use_clock;              /* now_ms, as an entry records it. */
    const struct step *counted_step; /* The latest use that an LFU policy has counted. */
    uint64_t counted_hash;
    bool gave_up_evicting; /* For the rest of these ops. */
    bool no_touch;
    bool tracks;                    /* Its caller will cache what it reads. */
    bool changed, restated, failed; /* By this command so far. */
    bool nested;                    /* It runs inside another command. */
    bool scripted;                  /* That command is a script. */
    bool unjournalled;              /* The script has asked that its own writes be left out. */
    bool followed_up;               /* Something is left to do after the handler. */
    bool waits_on;                  /* Run for a waiter, it found nothing to take. */
    struct waiter *serving;
};

/* What the command's `survey` makes of this shard. It runs now if it has not yet. */
void *call_surveyed(struct call *c, int shard);

/* One random number for this run, which its prefetch hook was shown too. */
uint64_t call_luck(const struct call *c);

/* Memory that lasts until the handler returns. */
static inline struct arena *call_arena(struct call *c) {
    c->followed_up = true;
    return c->scratch;
}

static inline void *call_scratch(struct call *c, size_t size) { return arena_alloc(call_arena(c), size); }
