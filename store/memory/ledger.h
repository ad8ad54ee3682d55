/* What this folder keeps for each shard. Owner: whoever holds the shard's run right. */
#pragma once

#include "store/keyspace/shard.h"
#include "store/memory/popularity.h"

/* How far a pass through every pool page of a shard has come. All zeros is the start. */
struct sweep {
    int db_index;
    uint32_t page, slot;
    uint64_t table_cursor;
};

/* `visit` works on the sweep's page, and returns whether it is done with that. Goes on until the monotonic
 * time end_us, and returns true once the sweep is over. */
bool sweep_advance(struct sweep *sweep, struct shard *shard,
                   bool (*visit)(struct db *db, struct sweep *sweep), int64_t end_us);

struct ledger {
    /* Shared with other threads: see evict.c and repack.c. */
    _Alignas(CACHE_LINE) struct counter offer;
    atomic_bool has_repack_work;
    struct signal heap_work;
    /* The shard's own thread's. */
    struct timer survey_pause;
    struct survey *survey;

    _Alignas(CACHE_LINE) struct popularity popularity;
    int64_t offered_at_ms;
    int64_t changes_at_inspection;
    bool compacting, compaction_moved;
    struct sweep compaction, repacking;
    struct mover mover;
    size_t settled_spare_bytes; /* What compaction could not reclaim. */
};

extern struct ledger *ledgers;

void ledgers_init(void);
static inline struct ledger *ledger_of(const struct shard *shard) { return &ledgers[shard->index]; }

/* Sums over a shard's databases. */
struct census {
    size_t keys, deadlines;
    size_t pool_bytes, spare_bytes;
};

struct census shard_census(const struct shard *shard);
