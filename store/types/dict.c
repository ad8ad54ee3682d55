#include "store/types/dict.h"

#include "core/base/hash.h"
#include "core/base/varint.h"

enum {
    MOVES_PER_FREE_MAX = 8, /* Many pages can become sparse at once. That must not all fall on one command. */
    REMOVAL_BATCH = 32,
};

/* A record is: varint((key length + 1) * 2 + has value) | varint(value length), if any | key | value. */
static uint64_t header_of(size_t key_len, size_t value_len) { return (key_len + 1) << 1 | (value_len != 0); }

static size_t record_size(size_t key_len, size_t value_len) {
    return varint_size(header_of(key_len, value_len)) + (value_len ? varint_size(value_len) : 0) + key_len +
           value_len;
}

static struct dict_item write_record(struct dict *dict, uint32_t ref, struct str key, size_t value_len) {
    uint8_t *at = varint_write(pool_at(&dict->pool, ref), header_of(key.len, value_len));
    if (value_len) at = varint_write(at, value_len);
    copy_bytes(at, key.ptr, key.len);
    return (struct dict_item){{(char *)at, key.len}, (char *)at + key.len, value_len, ref};
}

struct dict_item dict_at(const struct dict *dict, uint32_t ref) {
    uint64_t header, value_len = 0;
    const uint8_t *at = varint_read(pool_at(&dict->pool, ref), &header);
    if (header & 1) at = varint_read(at, &value_len);
    struct str key = {(const char *)at, (header >> 1) - 1};
    return (struct dict_item){key, (char *)key.ptr + key.len, value_len, ref};
}

static void hash_refs(const struct table_owner *owner, const uint32_t *refs, size_t count, uint64_t *hashes) {
    const struct dict *dict = CONTAINER_OF(owner, struct dict, owner);
    for (size_t i = 0; i < count; i++) {
        pool_prefetch_ahead(&dict->pool, refs, count, i);
        hashes[i] = hash_bytes(dict_at(dict, refs[i]).key);
    }
}

void dict_init(struct dict *dict) { *dict = (struct dict){.owner = {hash_refs}}; }

static void ignore_moves(struct dict *dict, const uint32_t *refs, size_t count) {
    (void)dict, (void)refs, (void)count;
}

void dict_init_compacting(struct dict *dict, void (*moved)(struct dict *, const uint32_t *, size_t)) {
    dict_init(dict);
    dict->moved = moved ? moved : ignore_moves;
}

void dict_init_copy(struct dict *dict, const struct dict *source) {
    *dict = (struct dict){
        table_copy(&source->table), pool_copy(&source->pool), {hash_refs}, .moved = source->moved};
}

static ALWAYS_INLINE uint32_t *find_slot(const struct dict *dict, struct str key, uint64_t hash,
                                         struct table_probe *probe, struct dict_item *item) {
    TABLE_EACH_MATCH (slot, &dict->table, hash, probe) {
        *item = dict_at(dict, *slot);
        if (str_equal(item->key, key)) return slot;
    }
    return NULL;
}

struct dict_item dict_find(const struct dict *dict, struct str key, uint64_t hash) {
    struct table_probe probe;
    struct dict_item item;
    return find_slot(dict, key, hash, &probe, &item) ? item : (struct dict_item){.ref = REF_NONE};
}

/* Whether a key is there is a coin toss, so no branch asks (bench/run commands: SINTERCARD). */
uint32_t dict_contains_batch(const struct dict *dict, const struct str *keys, const uint64_t *hashes,
                             size_t count) {
    if (!dict_count(dict)) return 0;
    uint32_t likely_refs[32], likely = 0, elsewhere = 0, found = 0;
    for (size_t i = 0; i < count; i++) {
        const struct table_group *group = table_home_group(&dict->table, hashes[i]);
        uint32_t matches = table_group_matches(group, table_tag(hashes[i]));
        likely_refs[i] = group->refs[__builtin_ctz(matches | 1U << (TABLE_GROUP_SLOTS - 1))];
        likely |= (uint32_t)(matches != 0) << i;
        elsewhere |= (uint32_t)((group->passed | (matches & (matches - 1))) != 0) << i;
        PREFETCH(group + (group->passed != 0));
    }
    for (uint32_t left = likely; left; left &= left - 1)
        PREFETCH(pool_slot(&dict->pool, likely_refs[__builtin_ctz(left)]));
    for (; likely; likely &= likely - 1) {
        int i = __builtin_ctz(likely);
        found |= (uint32_t)str_equal(dict_at(dict, likely_refs[i]).key, keys[i]) << i;
    }
    for (elsewhere &= ~found; elsewhere; elsewhere &= elsewhere - 1) {
        int i = __builtin_ctz(elsewhere);
        found |= (uint32_t)(dict_find(dict, keys[i], hashes[i]).ref != REF_NONE) << i;
    }
    return found;
}

static inline uint32_t new_record(struct dict *dict, size_t size) {
    uint32_t ref = pool_alloc(&dict->pool, size);
    if (UNLIKELY(dict->observer)) dict->observer->added(dict->observer, ref);
    return ref;
}

/* To an observer a move is a removal and an addition. */
static NOINLINE void evacuate(struct dict *dict, uint32_t page) {
    uint32_t from[POOL_PAGE_SLOTS], to[POOL_PAGE_SLOTS];
    uint64_t hashes[POOL_PAGE_SLOTS];
    if (dict->observer) {
        uint32_t first = page << POOL_SLOT_BITS;
        if (pool_holds_pointer(&dict->pool, first))
            return; /* It would read records of any size, all at once. */
        for (uint32_t ref = first; ref - first < POOL_PAGE_SLOTS; ref++)
            if (pool_at_if_live(&dict->pool, ref)) observer_warn(dict->observer, ref);
    }
    size_t count = pool_evacuate(&dict->pool, page, from, to);
    table_follow(&dict->table, from, to, count, hashes, &dict->owner);
    for (size_t i = 0; dict->observer && i < count; i++) dict->observer->added(dict->observer, to[i]);
    dict->freed_since_move = 0;
    dict->moved(dict, to, count);
}

/* Only a page that is half empty goes, so on average that costs at most one move for each record freed. */
static inline void compact_after_free(struct dict *dict, uint32_t freed_ref) {
    if (!dict->moved) return;
    uint32_t page = freed_ref >> POOL_SLOT_BITS;
    if (++dict->freed_since_move * MOVES_PER_FREE_MAX < dict->pool.pages.items[page].live) return;
    if (pool_page_can_go(&dict->pool, page, 50) || pool_page_is_oversized(&dict->pool, page))
        evacuate(dict, page);
}

struct dict_item dict_add(struct dict *dict, struct str key, uint64_t hash, size_t value_len) {
    uint32_t ref = new_record(dict, record_size(key.len, value_len));
    table_insert(&dict->table, hash, ref, &dict->owner);
    return write_record(dict, ref, key, value_len);
}

struct dict_item dict_put(struct dict *dict, struct str key, uint64_t hash, size_t value_len, bool *added) {
    struct table_probe probe;
    struct dict_item item;
    uint32_t *slot = find_slot(dict, key, hash, &probe, &item);
    *added = !slot;
    if (!slot) return dict_add(dict, key, hash, value_len);
    observer_warn(dict->observer, item.ref);
    if (item.value_len == value_len) return item;

    size_t size = record_size(key.len, value_len);
    if (!pool_fits(&dict->pool, *slot, size)) {
        pool_free(&dict->pool, *slot);
        compact_after_free(dict, *slot);
        *slot = new_record(dict, size);
    }
    return write_record(dict, *slot, key, value_len);
}

static inline void remove_slot(struct dict *dict, const struct table_probe *probe, const uint32_t *slot) {
    uint32_t ref = *slot;
    observer_warn(dict->observer, ref);
    table_remove(&dict->table, probe, slot, &dict->owner);
    pool_free(&dict->pool, ref);
}

bool dict_remove(struct dict *dict, struct str key, uint64_t hash) {
    struct table_probe probe;
    struct dict_item item;
    uint32_t *slot = find_slot(dict, key, hash, &probe, &item);
    if (!slot) return false;
    remove_slot(dict, &probe, slot);
    compact_after_free(dict, item.ref);
    return true;
}

void dict_remove_refs(struct dict *dict, const uint32_t *refs, size_t count) {
    for (size_t done = 0; done < count; done += REMOVAL_BATCH) {
        uint64_t hashes[REMOVAL_BATCH];
        size_t batch = MIN(count - done, (size_t)REMOVAL_BATCH);
        for (size_t i = 0; i < batch; i++) {
            pool_prefetch_ahead(&dict->pool, refs, count, done + i);
            hashes[i] = hash_bytes(dict_at(dict, refs[done + i]).key);
            table_prefetch(&dict->table, hashes[i]);
        }
        struct table_probe probe;
        for (size_t i = 0; i < batch; i++)
            remove_slot(dict, &probe, table_slot_of(&dict->table, hashes[i], refs[done + i], &probe));
    }
    for (size_t i = 0; i < count; i++) compact_after_free(dict, refs[i]);
}

bool dict_free_some(struct dict *dict) {
    return table_free_some(&dict->table) && pool_free_some(&dict->pool, NULL, NULL);
}

void dict_prefetch_item(const struct dict *dict, uint64_t hash) {
    uint32_t ref = table_likely_ref(&dict->table, hash);
    if (ref != REF_NONE) pool_prefetch(&dict->pool, ref);
}
