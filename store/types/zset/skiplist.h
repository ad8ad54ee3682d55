/* The large form of a sorted set: a blocked skiplist of leaves under levels of guides, and a hash index
 * from member to record. Blocks split and merge by how full they are rather than by chance, so no order
 * of arrival is a bad one. zset.h has the contract; docs/sorted-sets.md has the reasons. */
#pragma once

#include "core/base/vec.h"
#include "store/types/observer.h"
#include "store/types/table.h"
#include "store/types/zset/guide.h"
#include "store/types/zset/leaf.h"

enum { FORM_SKIPLIST = 2 };

/* An unused number holds the next unused one instead. */
union leaf_entry {
    struct leaf *leaf;
    uint32_t next_unused;
};

struct skiplist {
    uint8_t form;
    uint8_t height; /* Levels of guides. At 0 the top is a leaf. */
    bool had_long_member;
    uint32_t count;
    struct node *top;
    VEC(union leaf_entry) leaves; /* By number. */
    struct table members;         /* To references: a leaf's number, then a cell. */
    struct table_owner owner;
    uint32_t first_unused;
    size_t block_bytes;        /* Of leaves and guides. */
    struct observer *observer; /* Or NULL. Its pieces are leaves, by number. */
};

static inline uint32_t ref_of(const struct leaf *leaf, unsigned cell) { return leaf->number << 8 | cell; }
static inline unsigned ref_cell(uint32_t ref) { return ref & 0xff; }

static inline struct leaf *skiplist_leaf(const struct skiplist *list, uint32_t ref) {
    return list->leaves.items[ref >> 8].leaf;
}

static inline const uint8_t *skiplist_record(const struct skiplist *list, uint32_t ref) {
    return leaf_cell(skiplist_leaf(list, ref), ref_cell(ref));
}

static inline struct leaf *as_leaf(const void *node) { return (struct leaf *)node; }
static inline struct guide *as_guide(const void *node) { return (struct guide *)node; }

/* The member's slot in the index, or NULL. */
static ALWAYS_INLINE uint32_t *skiplist_find(const struct skiplist *list, struct str member, uint64_t hash,
                                             struct table_probe *probe) {
    TABLE_EACH_MATCH (slot, &list->members, hash, probe)
        if (LIKELY(str_equal(record_member(skiplist_record(list, *slot)), member))) return slot;
    return NULL;
}

/* search.c. A place's node is a leaf, and its index may be that leaf's count. */
struct zset_place skiplist_place_for(const struct skiplist *list, struct zset_item item);
struct zset_place skiplist_place_at(const struct skiplist *list, size_t rank);
struct zset_place skiplist_place_of(const struct skiplist *list, uint32_t ref);
/* The place before the first item at or, if `past`, above this score or member. */
struct zset_place skiplist_place_by_score(const struct skiplist *list, double score, bool past);
struct zset_place skiplist_place_by_member(const struct skiplist *list, struct str member, bool past);
size_t skiplist_rank(struct zset_place place);
struct leaf *skiplist_end_leaf(const struct skiplist *list, bool last);
/* NULL at the end of the list. */
struct leaf *leaf_neighbour(const struct leaf *leaf, bool before);
/* Reads from one leaf and moves the place on. There are at least `wanted` items that way, and the caller
 * will come back for them all. Returns how many it read: from 1 to `most`. */
size_t skiplist_read(struct zset_place *place, bool reverse, size_t wanted, struct zset_item *items,
                     size_t most);

/* skiplist.c */
struct skiplist *skiplist_new(size_t expected_count);
bool skiplist_free_some(struct skiplist *list);
size_t skiplist_bytes(const struct skiplist *list, size_t samples);
enum zset_outcome skiplist_put(struct skiplist *list, struct str member, double *score, unsigned conditions);
/* The items are in order, above all that it holds, and their members are new. */
void skiplist_append(struct skiplist *list, const struct zset_item *items, size_t count);
bool skiplist_remove(struct skiplist *list, struct str member);
void skiplist_remove_ranks(struct skiplist *list, size_t first, size_t count);
