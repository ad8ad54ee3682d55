#include "store/observe/histogram.h"

static int64_t longest_ns_in(int bucket) {
    int shift = MAX((bucket >> HISTOGRAM_STEP_BITS) - 1, 0);
    return ((int64_t)(bucket - (shift << HISTOGRAM_STEP_BITS) + 1) << shift) - 1;
}

void histogram_merge(struct histogram *into, const struct histogram *from) {
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
        counter_add(&into->buckets[i], counter_get(&from->buckets[i]));
}

int64_t histogram_count_below(const struct histogram *histogram, int64_t ns) {
    int64_t count = 0;
    for (int i = 0; i < HISTOGRAM_BUCKETS && longest_ns_in(i) < ns; i++)
        count += counter_get(&histogram->buckets[i]);
    return count;
}

int64_t histogram_percentile_ns(const struct histogram *histogram, double percent) {
    int64_t rank = (int64_t)((double)histogram_count(histogram) * percent / 100 + 0.5), count = 0;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        count += counter_get(&histogram->buckets[i]);
        if (count && count >= rank) return longest_ns_in(i);
    }
    return 0;
}
