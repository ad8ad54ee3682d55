/* A set of byte strings, in whichever form suits its contents: sorted integers, packed, a packed table,
 * or a dict.
 *
 * Contract: NULL is an empty set. A change may move the set, so it takes the pointer's address. Members
 * are copied in, and must not point into the set that takes or loses them. An item that comes out lasts until
 * the set changes; one that goes in may hold a number as text. */
#pragma once

#include "store/types/dict.h"
#include "store/types/packed.h"

struct set;

/* What Redis would call it. Writes only ever move a set down this list. */
enum set_encoding { SET_INTSET, SET_LISTPACK, SET_HASHTABLE };

enum { SET_BATCH = 32 };

struct set *set_new(enum set_encoding encoding);
/* An empty dict, sized for so many members. */
struct set *set_new_large(size_t count);
/* Whether a set of so many is a dict, whatever they are. */
bool set_must_be_large(size_t count);
/* A small set in one step, from at least one canonical item and none twice. NULL if it would not be small,
 * or if they are all integers, out of order and `may_be_ints`. */
struct set *set_of_distinct(const struct packed_item *items, size_t count, bool may_be_ints);
struct set *set_copy(const struct set *set);
/* True once all is freed. */
bool set_free_some(struct set *set);
size_t set_bytes(const struct set *set);
void set_free(struct set *set);

size_t set_count(const struct set *set);
enum set_encoding set_encoding(const struct set *set);
/* NULL unless the set is large. */
const struct dict *set_dict(const struct set *set);
/* Starts loading a set that is one allocation, once its first bytes have arrived. */
void set_prefetch_small(const struct set *set);

bool set_contains(const struct set *set, struct str member);
bool set_add(struct set **set, struct str member);
bool set_remove(struct set **set, struct str member);
/* `more` is another set. */
void set_add_all(struct set **set, const struct set *more);
/* Chooses the form for members that are about to be added. There is at least one. */
void set_expect(struct set **set, const struct str *members, size_t count);
/* Makes it SET_INTSET if its members allow that. */
void set_prefer_ints(struct set **set);

/* These take at most SET_BATCH items, and overlap their cache misses. */

/* Bit i is set if items[i] is a member. */
uint32_t set_contains_batch(const struct set *set, const struct packed_item *items, size_t count);
/* Both return how many made a difference. `all_new` promises that every item will. */
size_t set_add_batch(struct set **set, const struct packed_item *items, size_t count, bool all_new);
size_t set_remove_batch(struct set **set, const struct packed_item *items, size_t count);

/* A pick is a reference in set_dict() or, without one, a position. */
struct packed_item set_at(const struct set *set, uint32_t pick);
/* The picks are distinct, and may be reordered. */
void set_remove_picks(struct set **set, uint32_t *picks, size_t count);

struct set_iter {
    const struct set *set;
    struct packed_pos at;
    char digits[INT64_TEXT_MAX];
};

/* The set must not change meanwhile. */
static inline void set_iter_start(struct set_iter *iter, const struct set *set) {
    *iter = (struct set_iter){.set = set};
}
/* Reads up to `most` members, and fewer only at the end. */
size_t set_iter_read(struct set_iter *iter, struct packed_item *items, size_t most);
/* One member as text, which lasts until the next step. */
bool set_iter_next(struct set_iter *iter, struct str *member);
