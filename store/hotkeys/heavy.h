/* The heaviest of an unbounded stream of weighted names, in fixed memory. A name keeps its place until
 * strangers in its bucket have outweighed it, so a weight may be too low but is never too high.
 * All zeros is an empty one. */
#pragma once

#include "core/base/buf.h"

enum { HEAVY_NAME_MAX = 256 }; /* A longer name is told apart by its hash, and shown cut. */

struct heavy_name {
    uint64_t hash;
    int64_t weight;
    struct str name;
};

struct heavy {
    struct heavy_bucket *buckets;
};

void heavy_add(struct heavy *heavy, struct str name, int64_t weight);
void heavy_free(struct heavy *heavy);
/* Sums several, the heaviest first. The caller frees the array; its names last until one of them changes. */
struct heavy_name *heavy_ranking(const struct heavy *const *parts, size_t part_count, size_t *count);
