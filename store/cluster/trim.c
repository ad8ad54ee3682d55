#include "store/cluster/trim.h"

#include "core/base/clock.h"
#include "store/cluster/slot_keys.h"
#include "store/exec/effect.h"
#include "store/keyspace/chores.h"
#include "store/keyspace/custody.h"

enum { KEYS_PER_ROUND = 32, LOOKS_PER_ROUND = 256 };

/* One shard's. */
struct trim {
    _Alignas(CACHE_LINE) uint64_t left; /* As counted when this pass over its keys began. */
    uint32_t next_ref;
};

static struct slot_set unwanted;
static struct trim *trims;
static atomic_int busy_count;

static void begin_pass(const struct shard *shard) {
    trims[shard->index] = (struct trim){.left = slot_keys_count_in(&shard->dbs->keys, &unwanted)};
}

void trim_set_slots(const struct slot_set *slots) {
    if (!trims) trims = mem_alloc_lines((size_t)shard_count * sizeof *trims);
    unwanted = *slots;
    int busy = 0;
    for (int i = 0; i < shard_count; i++) {
        begin_pass(&shards[i]);
        busy += trims[i].left > 0;
        if (trims[i].left) chores_poke(&shards[i]);
    }
    atomic_store(&busy_count, busy);
}

bool trim_is_done(void) { return !atomic_load(&busy_count); }

/* As for expiry, WATCH and tracking hear of it. No event is published: the keys live on elsewhere. */
static void delete_keys(struct call *c, struct key *keys, size_t count) {
    struct str command[1 + KEYS_PER_ROUND] = {STR("DEL")};
    for (size_t i = 0; i < count; i++) command[1 + i] = keys[i].name;
    if (effects_recorded()) effect_aside_in(keys, command, 1 + count);
    int64_t expiry_ms = c->expiry_ms;
    c->expiry_ms = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        effect_removing(&keys[i], EVENT_GENERIC, NULL);
        db_delete(&keys[i]);
    }
    c->expiry_ms = expiry_ms;
}

static void trim_round(struct call *c, struct trim *trim) {
    struct db *db = c->shard->dbs;
    struct key keys[KEYS_PER_ROUND];
    size_t count = 0;
    bool at_end = false;
    for (int looks = 0; looks < LOOKS_PER_ROUND && count < KEYS_PER_ROUND; looks++) {
        uint32_t ref = pool_next(&db->keys.pool, trim->next_ref);
        at_end = ref == REF_NONE;
        if (at_end) break;
        trim->next_ref = ref + 1;
        struct str name = entry_key(db_entry_at(&db->keys, ref));
        if (!slot_set_has(&unwanted, key_slot(name))) continue;
        keys[count] = (struct key){name, hash_bytes(name), db, c};
        table_prefetch(&db->keys.table, keys[count++].hash);
    }
    if (count) delete_keys(c, keys, count);
    trim->left -= MIN(trim->left, count);
    /* Keys may have expired meanwhile, or been compacted to behind the pass. */
    if (at_end || !trim->left) begin_pass(c->shard);
}

static bool trim_chore(struct call *c, int64_t end_us) {
    struct trim *trim = trims ? &trims[c->shard->index] : NULL;
    if (!trim || !trim->left || data_stands_still()) return false;
    do trim_round(c, trim);
    while (trim->left && clock_monotonic_us() < end_us);
    if (!trim->left) atomic_fetch_sub(&busy_count, 1);
    return trim->left;
}
CHORE(trim_chore);
