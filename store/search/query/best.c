#include "store/search/query/best.h"

#include <string.h>

#include "core/base/hash.h"

enum { COMPARISON_WORK = 8 };

void *best_spare(struct best *best) {
    if (best->count == best->items.count)
        *VEC_PUSH(&best->items) = memset(arena_alloc(best->arena, best->item_size), 0, best->item_size);
    return best->items.items[best->count];
}

/* Hoare's, of two items or more. Returns where the later side begins. Neither side is empty. */
static size_t partition(struct best *best, size_t low, size_t end) {
    void **items = best->items.items;
    const void *pivot = items[low + random_scale(random_derive(hash_seed, low + end), end - low - 1)];
    for (size_t high = end - 1;; low++, high--) {
        while (best->precedes(items[low], pivot, best->context)) low++;
        while (best->precedes(pivot, items[high], best->context)) high--;
        if (low >= high) return high + 1;
        void *moved = items[low];
        items[low] = items[high];
        items[high] = moved;
    }
}

/* A quicksort of the items from `low` to `end` that settles only the places from `first` to `last`. qsort_r()
 * would settle all, and a query took 2.3 times as long with it (bench/run search: the hundredth page). */
static void settle(struct best *best, size_t low, size_t end, size_t first, size_t last) {
    while (end - low > 1 && low <= last && end > first &&
           allowance_covers(best->allowance, (end - low) * COMPARISON_WORK)) {
        size_t middle = partition(best, low, end);
        settle(best, low, middle, first, last);
        low = middle;
    }
}

static void keep_wanted(struct best *best, size_t first) {
    size_t kept = MIN(best->count, best->wanted);
    if (first < kept) settle(best, 0, best->count, first, kept - 1);
    best->count = kept;
    best->bar = kept ? best->items.items[kept - 1] : NULL;
}

void best_offer(struct best *best) {
    if (++best->count / 2 >= best->wanted) keep_wanted(best, best->wanted - 1);
}

void best_sort(struct best *best, size_t first) { keep_wanted(best, first); }
