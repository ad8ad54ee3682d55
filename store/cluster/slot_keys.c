#include "store/cluster/slot_keys.h"

#include "core/base/clock.h"
#include "store/cluster/routes.h"
#include "store/keyspace/chores.h"

enum { INDEX_KEPT_US = 60000000 };

bool slot_keys_are_kept;
static _Atomic uint64_t flush_count;

void slot_keys_add(struct db_keys *keys, struct str name, uint64_t hash, uint32_t ref) {
    if (UNLIKELY(!keys->by_slot)) keys->by_slot = mem_zalloc(sizeof *keys->by_slot);
    int slot = key_slot(name);
    keys->by_slot->counts[slot]++;
    keys->by_slot->foreign_count += slot_set_has(&routes.foreign, slot);
    if (UNLIKELY(keys->by_slot->index)) table_insert(&keys->by_slot->index[slot], hash, ref, &keys->owner);
}

void slot_keys_remove(struct db_keys *keys, struct str name, uint32_t ref) {
    int slot = key_slot(name);
    keys->by_slot->counts[slot]--;
    keys->by_slot->foreign_count -= slot_set_has(&routes.foreign, slot);
    if (LIKELY(!keys->by_slot->index)) return;
    struct table *table = &keys->by_slot->index[slot];
    struct table_probe probe;
    table_remove(table, &probe, table_slot_of(table, hash_bytes(name), ref, &probe), &keys->owner);
}

void slot_keys_follow(struct db_keys *keys, struct str name, uint64_t hash, uint32_t old_ref, uint32_t ref) {
    struct table_probe probe;
    if (keys->by_slot->index)
        *table_slot_of(&keys->by_slot->index[key_slot(name)], hash, old_ref, &probe) = ref;
}

struct dropped_index {
    struct table *tables;
    int next_slot;
};

static bool free_some_of_index(void *item) {
    struct dropped_index *dropped = item;
    dropped->next_slot += table_free_some(&dropped->tables[dropped->next_slot]);
    if (dropped->next_slot < SLOT_COUNT) return false;
    mem_free(dropped->tables);
    mem_free(dropped);
    return true;
}

static void drop_index(struct shard *shard, struct slot_keys *by_slot) {
    struct dropped_index dropped = {by_slot->index, 0};
    if (by_slot->index) chores_dispose(shard, free_some_of_index, mem_dup(&dropped, sizeof dropped));
    by_slot->index = NULL;
}

void slot_keys_drop(struct db *db) {
    atomic_fetch_add(&flush_count, 1);
    if (db->keys.by_slot) drop_index(db->shard, db->keys.by_slot);
    mem_free(db->keys.by_slot);
    db->keys.by_slot = NULL;
}

uint64_t slot_keys_flush_count(void) { return atomic_load(&flush_count); }

uint64_t slot_keys_count_in(const struct db_keys *keys, const struct slot_set *slots) {
    uint64_t count = 0;
    for (int slot = 0; keys->by_slot && slot < SLOT_COUNT; slot++)
        count += slot_set_has(slots, slot) ? keys->by_slot->counts[slot] : 0;
    return count;
}

void slot_keys_recount_foreign(void) {
    for (int i = 0; i < shard_count; i++) {
        struct db_keys *keys = &shards[i].dbs->keys;
        if (keys->by_slot) keys->by_slot->foreign_count = slot_keys_count_in(keys, &routes.foreign);
    }
}

uint64_t slot_keys_count(int slot) {
    uint64_t count = 0;
    for (int i = 0; i < shard_count; i++)
        if (shards[i].dbs->keys.by_slot) count += shards[i].dbs->keys.by_slot->counts[slot];
    return count;
}

static void build_index(struct db_keys *keys) {
    struct table *index = keys->by_slot->index = mem_zalloc(SLOT_COUNT * sizeof *index);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (keys->by_slot->counts[slot]) table_reserve(&index[slot], keys->by_slot->counts[slot]);
    for (uint32_t ref = pool_next(&keys->pool, 0); ref != REF_NONE; ref = pool_next(&keys->pool, ref + 1)) {
        struct str name = entry_key(db_entry_at(keys, ref));
        table_insert(&index[key_slot(name)], hash_bytes(name), ref, &keys->owner);
    }
}

static void poke_shards(struct timer *timer) {
    (void)timer;
    for (int i = 0; i < shard_count; i++) chores_poke(&shards[i]);
}

static void look_again_later(struct signal *signal) {
    static struct timer timer = {.fire = poke_shards};
    (void)signal;
    loop_set_timer(shards[0].loop, &timer, clock_monotonic_us() + INDEX_KEPT_US);
}

void slot_keys_visit(int slot, uint64_t count, keyspace_visitor *visit, void *context) {
    static struct signal used = {.run = look_again_later};
    for (int i = 0; count && i < shard_count; i++) {
        struct db_keys *keys = &shards[i].dbs->keys;
        if (!keys->by_slot || !keys->by_slot->counts[slot]) continue;
        if (!keys->by_slot->index) build_index(keys);
        keys->by_slot->index_used_us = clock_monotonic_us();
        uint64_t cursor = 0;
        do {
            uint32_t refs[TABLE_CHUNK_MAX];
            size_t found = table_walk(&keys->by_slot->index[slot], &cursor, refs);
            for (size_t n = 0; count && n < found; n++, count--) visit(context, db_entry_at(keys, refs[n]));
        } while (count && cursor);
    }
    loop_signal(shards[0].loop, &used);
}

static bool drop_idle_index(struct call *c, int64_t end_us) {
    struct slot_keys *by_slot = c->shard->dbs->keys.by_slot;
    if (by_slot && by_slot->index && end_us - by_slot->index_used_us >= INDEX_KEPT_US)
        drop_index(c->shard, by_slot);
    return false;
}
CHORE(drop_idle_index);
