/* A stable sort by 64-bit keys, for where the calls that qsort() makes would be most of the work
 * (bench/run: SORT and GEOSEARCH). */
#pragma once

#include <endian.h>

#include "core/base/str.h"

struct keyed {
    uint64_t key;
    const void *item;
};

/* Puts the lowest `wanted` in order at the front, and the rest after them. `spare` has room for `count`. */
void radix_sort(struct keyed *items, size_t count, size_t wanted, struct keyed *spare);

/* A key that orders as the text's first eight bytes do. */
static inline uint64_t key_of_head(struct str text) {
    uint64_t head = 0;
    memcpy(&head, text.ptr, MIN(text.len, sizeof head));
    return be64toh(head);
}

/* A key that orders as the number does. Not for NaN. */
static inline uint64_t key_of_double(double value) {
    uint64_t bits;
    value += 0.0; /* Makes negative zero positive. */
    memcpy(&bits, &value, sizeof bits);
    return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}
