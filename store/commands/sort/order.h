/* Puts the rows of a SORT in order. Both sorts are stable, and get only the first `wanted` right. */
#pragma once

#include "core/base/radix_sort.h"
#include "core/base/str.h"
#include "core/memory/arena.h"

struct ordering {
    struct keyed *rows, *spare; /* Each item is one of the elements, at first in their order. */
    struct str *elements;
    /* What each element is sorted by, which may be the same array. A ptr is NULL if a pattern found nothing.
     */
    struct str *weights;
    size_t count, wanted;
    bool descending;
};

/* A missing weight is 0, and equal weights go by element. False if a weight is not a number. */
bool order_by_number(struct ordering ordering);
/* A missing weight is lowest. */
void order_by_bytes(struct ordering ordering);
/* A text whose bytes order as this one does under the setting locale-collate. */
struct str collation_key(struct str text, struct arena *arena);
