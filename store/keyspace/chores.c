#include "store/keyspace/chores.h"

#include "core/base/clock.h"
#include "core/config/info.h"
#include "store/exec/stats.h"
#include "store/keyspace/custody.h"

enum { SLICE_US = 100, RUNS_PER_ROUND = 4, LOOK_AGAIN_MS = 1000 };

static bool expiry_enabled = true;
static VEC(chore *) other_chores;

void chore_register(chore *run) { *VEC_PUSH(&other_chores) = run; }

void chores_poke(struct shard *shard) {
    if (!atomic_exchange(&shard->poked, true)) loop_signal(shard->loop, shard->chores_moved);
}

int64_t chores_due_at_ms(const struct shard *shard) {
    return atomic_load((atomic_bool *)&shard->poked) ? 0 : counter_get(&shard->chores_at_ms);
}

void chores_reschedule(struct shard *shard, int64_t at_ms) {
    counter_set(&shard->chores_at_ms, at_ms);
    loop_signal(shard->loop, shard->chores_moved);
}

void chores_reschedule_all(void) {
    for (int i = 0; i < shard_count; i++) chores_reschedule(&shards[i], 0);
}

void chores_enable_expiry(bool enabled) {
    expiry_enabled = enabled;
    chores_reschedule_all();
}

void chores_dispose(struct shard *shard, bool (*free_some)(void *item), void *item) {
    if (free_some(item)) return;
    *VEC_PUSH(&shard->garbage) = (struct garbage){free_some, item};
    counter_add(&shard->garbage_count, 1);
    chores_due_by(shard, 0);
}

void chores_free_garbage(struct shard *shard) {
    /* Taken out first: freeing a database may add its large values to the list. */
    struct garbage garbage = shard->garbage.items[--shard->garbage.count];
    size_t left = shard->garbage.count;
    chores_dispose(shard, garbage.free_some, garbage.item);
    bool is_back =
        shard->garbage.count > left && shard->garbage.items[shard->garbage.count - 1].item == garbage.item;
    stats_add(shard->stats, STAT_FREED_IN_SLICES, !is_back);
    /* Last, since other shards would evict keys if it fell to zero while memory is still coming back. */
    counter_add(&shard->garbage_count, -1);
}

static void expire_entry(struct call *c, struct db *db, uint32_t ref, uint64_t hash) {
    const struct entry *entry = db_entry_at(&db->keys, ref);
    struct key key = {entry_key(entry), hash, db, c};
    bool has_expired = entry_expired(entry, c->now_ms);
    /* A stream's own chores change nothing that a primary speaks of. */
    if (!key_is_in_our_custody(key.name) &&
        !(has_expired ? custody_has_deadline(&key) : entry->kind == KIND_STREAM)) {
        due_index_note(&db->keys.due, ref, c->now_ms + LOOK_AGAIN_MS);
        return;
    }
    if (has_expired) {
        db_expire(&key);
        stats_add(c->stats, STAT_EXPIRED_UNREAD_KEYS, 1);
        return;
    }
    /* The name has to outlive the entry, which goes with its last part. */
    key.name.ptr = memcpy(call_scratch(c, key.name.len), key.name.ptr, key.name.len);
    const struct counter *fields = &c->stats->totals[STAT_EXPIRED_FIELDS];
    int64_t fields_before = counter_get(fields);
    value_types[entry->kind].expire_some(&key, entry_value(entry));
    stats_add(c->stats, STAT_EXPIRED_UNREAD_FIELDS, counter_get(fields) - fields_before);
    entry = pool_at_if_live(&db->keys.pool, ref);
    if (entry) due_index_note(&db->keys.due, ref, entry_next_due_ms(entry));
}

/* Several runs at a time and in three passes, so that their cache misses overlap. */
static void expire_runs(struct call *c, struct db *db) {
    struct db_keys *keys = &db->keys;
    uint32_t refs[RUNS_PER_ROUND * DUE_RUN];
    uint64_t hashes[RUNS_PER_ROUND * DUE_RUN];
    size_t count = 0, due_count = 0;
    while (count < ARRAY_LEN(refs) && due_index_earliest(&keys->due) < c->now_ms)
        for (uint32_t first = due_index_take(&keys->due), i = 0; i < DUE_RUN; i++) refs[count++] = first + i;

    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = pool_at_if_live(&keys->pool, refs[i]);
        int64_t due_ms = entry ? entry_next_due_ms(entry) : DEADLINE_NONE;
        if (due_ms >= c->now_ms) {
            due_index_note(&keys->due, refs[i], due_ms);
            continue;
        }
        hashes[due_count] = hash_bytes(entry_key(entry));
        table_prefetch(&keys->table, hashes[due_count]);
        refs[due_count++] = refs[i];
    }
    c->db_index = db->index;
    for (size_t i = 0; i < due_count; i++) expire_entry(c, db, refs[i], hashes[i]);
}

/* The database whose deadline is earliest, or NULL. */
static struct db *most_due(struct shard *shard, int64_t *at_ms) {
    struct db *found = NULL;
    *at_ms = DEADLINE_NONE;
    bool suspended = data_stands_still();
    for (int i = 0; expiry_enabled && !suspended && i < db_count(); i++) {
        int64_t earliest_ms = due_index_earliest(&shard->dbs[i].keys.due);
        if (earliest_ms >= *at_ms) continue;
        *at_ms = earliest_ms;
        found = &shard->dbs[i];
    }
    return found;
}

void chores_run_slice(struct call *c) {
    struct shard *shard = c->shard;
    atomic_exchange(&shard->poked, false);
    int64_t end_us = clock_monotonic_us() + SLICE_US, at_ms;
    struct db *db = most_due(shard, &at_ms);
    while (at_ms < c->now_ms || shard->garbage.count) {
        if (at_ms < c->now_ms) expire_runs(c, db);
        if (shard->garbage.count) chores_free_garbage(shard);
        db = most_due(shard, &at_ms);
        if (clock_monotonic_us() >= end_us) break;
    }
    bool more = false;
    counter_set(&shard->chores_at_ms, DEADLINE_NONE);
    VEC_EACH (run, &other_chores) more |= (*run)(c, end_us);
    most_due(shard, &at_ms);
    at_ms = MIN(at_ms, counter_get(&shard->chores_at_ms));
    counter_set(&shard->chores_at_ms, more || shard->garbage.count ? 0 : at_ms);
}

INFO_FIELDS(garbage, INFO_MEMORY) {
    int64_t count = 0;
    for (int i = 0; i < shard_count; i++) count += counter_get(&shards[i].garbage_count);
    info_int(out, "lazyfree_pending_objects", count);
    info_int(out, "lazyfreed_objects", stats_total(STAT_FREED_IN_SLICES));
}
