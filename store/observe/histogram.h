/* Counts durations, each to within a sixteenth. One writer at a time, and any number of readers. */
#pragma once

#include "core/base/base.h"
#include "core/base/counter.h"

enum {
    HISTOGRAM_STEP_BITS = 4,
    HISTOGRAM_NS_BITS = 37, /* Over two minutes. Anything longer counts as that. */
    HISTOGRAM_BUCKETS = (HISTOGRAM_NS_BITS - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS,
};

struct histogram {
    struct counter buckets[HISTOGRAM_BUCKETS];
};

static inline void histogram_add(struct histogram *histogram, int64_t ns, int64_t times) {
    uint64_t value = (uint64_t)MIN(ns, ((int64_t)1 << HISTOGRAM_NS_BITS) - 1);
    int shift = 63 - __builtin_clzll(value | 1 << HISTOGRAM_STEP_BITS) - HISTOGRAM_STEP_BITS;
    counter_add(&histogram->buckets[((uint64_t)shift << HISTOGRAM_STEP_BITS) + (value >> shift)], times);
}

void histogram_merge(struct histogram *into, const struct histogram *from);
/* How many took less than this. Exact for a power of two. */
int64_t histogram_count_below(const struct histogram *histogram, int64_t ns);
static inline int64_t histogram_count(const struct histogram *histogram) {
    return histogram_count_below(histogram, INT64_MAX);
}
/* A duration that this share of them did not exceed. */
int64_t histogram_percentile_ns(const struct histogram *histogram, double percent);
