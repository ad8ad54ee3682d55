/* What the files of the set type share about its forms. */
#pragma once

#include "store/types/packed_table.h"
#include "store/types/set/int_set.h"
#include "store/types/set/set.h"

enum { FORM_LARGE = FORM_INT_SET + 1 };

struct large_set {
    uint8_t form;
    struct dict dict;
};

static inline unsigned form_of(const struct set *set) { return *(const uint8_t *)set & 0xf; }
static inline struct int_set *as_ints(const struct set *set) { return (struct int_set *)set; }
static inline struct packed *as_packed(const struct set *set) { return (struct packed *)set; }
static inline struct dict *as_dict(const struct set *set) { return &((struct large_set *)set)->dict; }

static inline struct packed_table *as_table(const struct set *set) { return (struct packed_table *)set; }

static inline void replace(struct set **set, struct set *by) {
    set_free(*set);
    *set = by;
}

/* Where a member is, or an integer would go, in any form but the large. */
struct place {
    size_t bucket;
    struct packed_pos at;
};

static inline struct packed *get_packed(const struct set *set, size_t bucket) {
    return form_of(set) == FORM_PACKED_TABLE ? packed_table_bucket(as_table(set), bucket) : as_packed(set);
}

static inline void fit(struct set **set) {
    if (is_packed_table(*set)) *set = (struct set *)packed_table_fit(as_table(*set));
}

static inline void small_delete(struct set **set, struct place place) {
    if (form_of(*set) == FORM_INT_SET)
        *set = (struct set *)int_set_delete(as_ints(*set), place.at.index);
    else if (form_of(*set) == FORM_PACKED)
        *set = (struct set *)packed_delete(as_packed(*set), place.at, 1);
    else
        packed_table_put(as_table(*set), place.bucket,
                         packed_delete(get_packed(*set, place.bucket), place.at, 1));
}
