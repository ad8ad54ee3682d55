#include "store/keyspace/keyspace.h"

#include "store/blocking/waiter.h"
#include "store/cluster/routes.h"
#include "store/cluster/slot_keys.h"
#include "store/exec/stats.h"
#include "store/keyspace/chores.h"
#include "store/keyspace/custody.h"
#include "store/keyspace/watch.h"
#include "store/persist/capture.h"
#include "store/search/hooks.h"

/* A database that was flushed and is being freed. */
struct dropped_keys {
    struct db_keys keys;
    struct shard *shard;
};

static struct db *db_of(const struct call *c, int shard, int db_index) {
    ASSERT(shard_in_hand(c, &shards[shard]));
    return &shards[shard].dbs[db_index];
}

size_t keyspace_size(struct call *c, int db_index) {
    size_t size = 0;
    for (int i = 0; i < shard_count; i++) size += db_of(c, i, db_index)->keys.table.count;
    return size;
}

void keyspace_each(struct call *c, keyspace_visitor *visit, void *context) {
    for (int i = 0; i < shard_count; i++) {
        const struct pool *pool = &db_of(c, i, c->db_index)->keys.pool;
        for (uint32_t ref = pool_next(pool, 0); ref != REF_NONE; ref = pool_next(pool, ref + 1))
            if (!entry_expired(pool_at(pool, ref), c->now_ms)) visit(context, pool_at(pool, ref));
    }
}

/* A cursor is a shard's number above a position in its table. */
uint64_t keyspace_scan(struct call *c, uint64_t cursor, size_t count, keyspace_visitor *visit,
                       void *context) {
    uint64_t shard = cursor >> TABLE_CURSOR_BITS, position = cursor & ((1ULL << TABLE_CURSOR_BITS) - 1);
    uint32_t refs[TABLE_CHUNK_MAX];
    for (size_t seen = 0; shard < (uint64_t)shard_count; shard += !position) {
        struct db *db = db_of(c, (int)shard, c->db_index);
        const struct db_keys *keys = &db->keys;
        if (seen >= count && keys->table.count) return shard << TABLE_CURSOR_BITS | position;
        size_t found = table_scan(&keys->table, &position, count - MIN(seen, count), refs, &keys->owner);
        for (size_t i = 0; i < found; i++) {
            pool_prefetch_ahead(&keys->pool, refs, found, i);
            const struct entry *entry = db_entry_at(keys, refs[i]);
            if (!entry_expired(entry, c->now_ms))
                visit(context, entry);
            else if (entry_expired(entry, c->expiry_ms)) /* So this is only a look-up, which expires it. */
                db_delete(&(struct key){entry_key(entry), hash_bytes(entry_key(entry)), db, c});
        }
        seen += found;
    }
    return 0;
}

const struct entry *keyspace_random(struct call *c) {
    enum { KEPT_EXPIRED_DRAWS_MAX = 100 };
    for (size_t size, kept = 0; (size = keyspace_size(c, c->db_index));) {
        struct db *db = db_of(c, 0, c->db_index);
        size_t drawn = random_below(size);
        for (int i = 1; drawn >= db->keys.table.count; i++) {
            drawn -= db->keys.table.count;
            db = db_of(c, i, c->db_index);
        }
        const struct entry *entry = db_entry_at(&db->keys, table_random(&db->keys.table));
        if (!entry_expired(entry, c->now_ms)) return entry;
        if (call_may_expire(c, entry_key(entry)))
            db_expire(&(struct key){entry_key(entry), hash_bytes(entry_key(entry)), db, c});
        else if (++kept == KEPT_EXPIRED_DRAWS_MAX)
            return entry; /* They may all have expired. */
    }
    return NULL;
}

static void release_record(void *shard, void *record) { entry_release_value(shard, record); }

static bool free_dropped_keys(void *item) {
    struct dropped_keys *dropped = item;
    struct db_keys *keys = &dropped->keys;
    if (keys->own_deadlines && !dict_free_some(keys->own_deadlines)) return false;
    mem_free(keys->own_deadlines);
    keys->own_deadlines = NULL;
    if (!table_free_some(&keys->table) || !due_index_free_some(&keys->due) ||
        !pool_free_some(&keys->pool, keys->boxed_count ? release_record : NULL, dropped->shard))
        return false;
    mem_free(dropped);
    return true;
}

static void note_replaced(struct call *c, struct db *db) {
    db_publish(db);
    waiters_note_all_written(c, db);
    chores_due_by(db->shard, due_index_earliest(&db->keys.due));
    c->changed = true;
}

void keyspace_flush(struct call *c, int db_index, bool at_once) {
    if (!db_index) search_drop_all();
    for (int i = 0; i < shard_count; i++) {
        struct db *db = db_of(c, i, db_index);
        watch_note_all_written(c, db, db);
        stats_add(c->stats, STAT_CHANGES, (int64_t)db->keys.table.count);
        if (slot_keys_are_kept) slot_keys_drop(db);
        struct dropped_keys *dropped = mem_dup(&(struct dropped_keys){db->keys, db->shard}, sizeof *dropped);
        db_keys_init(&db->keys);
        note_replaced(c, db);
        if (capture_follow_keys(&dropped->keys, &(struct garbage){free_dropped_keys, dropped})) continue;
        if (at_once)
            while (!free_dropped_keys(dropped)) continue;
        else
            chores_dispose(db->shard, free_dropped_keys, dropped);
    }
}

void keyspace_swap(struct call *c, int first_index, int second_index) {
    c->changed = true;
    stats_add(c->stats, STAT_CHANGES, 1);
    for (int i = 0; first_index != second_index && i < shard_count; i++) {
        struct db *first = db_of(c, i, first_index), *second = db_of(c, i, second_index);
        watch_note_all_written(c, first, second);
        watch_note_all_written(c, second, first);
        struct db_keys keys = first->keys;
        first->keys = second->keys;
        second->keys = keys;
        capture_follow_keys(&first->keys, NULL);
        capture_follow_keys(&second->keys, NULL);
        note_replaced(c, first);
        note_replaced(c, second);
    }
    if (!first_index != !second_index) search_start_over(c->expiry_ms);
}
