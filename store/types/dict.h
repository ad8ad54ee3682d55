/* A map from bytes to bytes: a table over a pool, one record an item. An empty value costs nothing,
 * so it is a set as well. Call dict_init() first. An item stays where it is until it is replaced or
 * removed, unless the dict compacts. Values are not aligned. `hash` is always hash_bytes(key).
 * To visit every item use pool_next(): it is sequential, and filling another table in hash order is slow. */
#pragma once

#include "core/base/str.h"
#include "core/memory/pool.h"
#include "store/types/observer.h"
#include "store/types/table.h"

struct dict {
    struct table table;
    struct pool pool;
    struct table_owner owner;
    struct observer
        *observer; /* Or NULL. Its pieces are references. Warn it before writing through dict_at(). */
    void (*moved)(struct dict *dict, const uint32_t *refs, size_t count); /* NULL unless it compacts. */
    size_t freed_since_move;
};

struct dict_item {
    struct str key;
    char *value;
    size_t value_len;
    uint32_t ref; /* REF_NONE if there is no such item. */
};

void dict_init(struct dict *dict);
/* In place of that, for a dict that compacts: removing an item, or changing its length, may move any others
 * out of a sparse page. `moved`, which may be NULL, is then given their new references; it must not look up
 * keys in this dict. */
void dict_init_compacting(struct dict *dict, void (*moved)(struct dict *, const uint32_t *, size_t));
/* In place of either. It copies whole pages, so every item keeps its reference. */
void dict_init_copy(struct dict *dict, const struct dict *source);
struct dict_item dict_at(const struct dict *dict, uint32_t ref);
struct dict_item dict_find(const struct dict *dict, struct str key, uint64_t hash);
/* Bit i is set if keys[i] is there, for at most 32. It follows table_prefetch(), and overlaps the other
 * misses. */
uint32_t dict_contains_batch(const struct dict *dict, const struct str *keys, const uint64_t *hashes,
                             size_t count);
/* Finds or adds the item, with room for a value of this length, which the caller then writes. A
 * change of length loses the old value and may change the reference. `key` is not in the dict's memory. */
struct dict_item dict_put(struct dict *dict, struct str key, uint64_t hash, size_t value_len, bool *added);
/* For a key known to be absent. */
struct dict_item dict_add(struct dict *dict, struct str key, uint64_t hash, size_t value_len);
bool dict_remove(struct dict *dict, struct str key, uint64_t hash);
/* The references are distinct. Nothing moves until all are gone. */
void dict_remove_refs(struct dict *dict, const uint32_t *refs, size_t count);
/* True once all is freed. */
bool dict_free_some(struct dict *dict);
/* Follows table_prefetch(), once that has had time to arrive. */
void dict_prefetch_item(const struct dict *dict, uint64_t hash);

static inline size_t dict_count(const struct dict *dict) { return dict->table.count; }
static inline size_t dict_bytes(const struct dict *dict) { return dict->table.bytes + dict->pool.bytes; }
