/* Starts the cache misses of a lane's ops early, a window at a time: table groups, then entries, then values.
 *
 * Prefetches go in bursts because one that misses the TLB holds up retirement until its page walk ends.
 * Spread among the commands they would wait one after another; together they overlap (bench/run: GET and
 * SET). */
#pragma once

#include "store/engine/batch.h"

enum { LOOKAHEAD_OPS = 32 };

struct prefetcher {
    const struct op *ops;
    size_t count;
    uint64_t secret; /* The batch's. */
    /* Ops whose key lay beyond its home group, so that its entry is fetched a window late. */
    size_t stragglers[LOOKAHEAD_OPS], straggler_count;
    uint32_t refs[2 * LOOKAHEAD_OPS];
};

/* Where an op's key probably is, or REF_NONE. Known for the window that runs and for the next. */
static inline uint32_t *likely_ref(struct prefetcher *prefetcher, size_t op) {
    return &prefetcher->refs[op % ARRAY_LEN(prefetcher->refs)];
}

/* Before running the window that starts at this op. */
void prefetch_for(struct prefetcher *prefetcher, size_t first);
