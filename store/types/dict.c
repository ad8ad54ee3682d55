#include "store/types/dict.h"

#include "core/base/hash.h"
#include "core/base/varint.h"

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

void dict_init_copy(struct dict *dict, const struct dict *source) {
    *dict = (struct dict){table_copy(&source->table), pool_copy(&source->pool), {hash_refs}};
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
        *slot = new_record(dict, size);
    }
    return write_record(dict, *slot, key, value_len);
}

bool dict_remove(struct dict *dict, struct str key, uint64_t hash) {
    struct table_probe probe;
    struct dict_item item;
    uint32_t *slot = find_slot(dict, key, hash, &probe, &item);
    if (!slot) return false;
    observer_warn(dict->observer, item.ref);
    table_remove(&dict->table, &probe, slot, &dict->owner);
    pool_free(&dict->pool, item.ref);
    return true;
}

bool dict_free_some(struct dict *dict) {
    return table_free_some(&dict->table) && pool_free_some(&dict->pool, NULL, NULL);
}

void dict_prefetch_item(const struct dict *dict, uint64_t hash) {
    uint32_t ref = table_likely_ref(&dict->table, hash);
    if (ref != REF_NONE) pool_prefetch(&dict->pool, ref);
}
