#include "store/memory/compact.h"

#include "core/base/clock.h"
#include "store/cluster/slot_keys.h"
#include "store/keyspace/chores.h"
#include "store/memory/budget.h"
#include "store/persist/capture.h"

enum {
    IDLE_SPARE_BYTES_MIN = 256 << 10,
    IDLE_SPARE_SHARE = 16, /* Of a shard's pool pages, when the budget has room. */
};

static void evacuate(struct db *db, uint32_t page) {
    struct db_keys *keys = &db->keys;
    uint32_t from[POOL_PAGE_SLOTS], to[POOL_PAGE_SLOTS];
    uint64_t hashes[POOL_PAGE_SLOTS];
    ledger_of(db->shard)->compaction_moved = true;
    size_t count = pool_evacuate(&keys->pool, page, from, to);
    table_follow(&keys->table, from, to, count, hashes, &keys->owner);
    for (size_t i = 0; keys->by_slot && i < count; i++)
        slot_keys_follow(keys, entry_key(db_entry_at(keys, to[i])), hashes[i], from[i], to[i]);
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = db_entry_at(keys, to[i]);
        capture_before_write(db, entry); /* It may have moved to where a snapshot has been already. */
        due_index_note(&keys->due, to[i], entry_next_due_ms(entry));
    }
}

/* That costs at most one move for each slot that it reclaims. */
static bool compact_if_half_empty(struct db *db, struct sweep *sweep) {
    if (pool_page_can_go(&db->keys.pool, sweep->page, 50)) evacuate(db, sweep->page);
    return true;
}

static bool compact_if_sparse(struct db *db, struct sweep *sweep) {
    if (pool_page_can_go(&db->keys.pool, sweep->page, 100)) evacuate(db, sweep->page);
    return true;
}

bool compact_fully(struct shard *shard, struct sweep *sweep, int64_t end_us) {
    return sweep_advance(sweep, shard, compact_if_sparse, end_us);
}

static bool is_urgent(const struct shard *shard) {
    return budget_is_strained(shard_census(shard).spare_bytes * (size_t)shard_count);
}

/* Some spare slots are always left, so a new sweep waits until there are clearly more. */
void compact_if_wasteful(struct shard *shard) {
    struct ledger *ledger = ledger_of(shard);
    if (ledger->compacting) return;
    struct census census = shard_census(shard);
    ledger->settled_spare_bytes = MIN(ledger->settled_spare_bytes, census.spare_bytes);
    size_t fresh = census.spare_bytes - ledger->settled_spare_bytes;
    ledger->compacting = fresh > MAX(census.pool_bytes / IDLE_SPARE_SHARE, (size_t)IDLE_SPARE_BYTES_MIN) ||
                         (fresh > budget_waste_allowed() / 4 / (size_t)shard_count && is_urgent(shard));
    if (!ledger->compacting) return;
    ledger->compaction = (struct sweep){0};
    chores_due_by(shard, 0);
}

static void compact(struct shard *shard, int64_t end_us) {
    struct ledger *ledger = ledger_of(shard);
    if (!sweep_advance(&ledger->compaction, shard,
                       is_urgent(shard) ? compact_if_sparse : compact_if_half_empty, end_us))
        return;
    /* Slots that were freed behind the sweep are not what it could not reclaim. */
    if (!ledger->compaction_moved) ledger->settled_spare_bytes = shard_census(shard).spare_bytes;
    ledger->compacting = ledger->compaction_moved = false;
    compact_if_wasteful(shard);
}

void compact_keep_pace(struct shard *shard, int64_t end_us) {
    compact_if_wasteful(shard);
    if (ledger_of(shard)->compacting && is_urgent(shard)) compact(shard, end_us);
}

static bool compact_chore(struct call *c, int64_t end_us) {
    const struct ledger *ledger = ledger_of(c->shard);
    if (ledger->compacting && clock_monotonic_us() < end_us) compact(c->shard, end_us);
    return ledger->compacting;
}
CHORE(compact_chore);
