#include "store/search/query/best.h"

#include <string.h>

void *best_spare(struct best *best) {
    if (!best->spare) best->spare = memset(arena_alloc(best->arena, best->item_size), 0, best->item_size);
    return best->spare;
}

static void sink(struct best *best, void *item, size_t count) {
    void **heap = best->kept.items;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && best->precedes(heap[child], heap[child + 1], best->context);
        if (!best->precedes(item, heap[child], best->context)) break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

void best_offer(struct best *best) {
    void *item = best->spare;
    if (best->kept.count < best->wanted) {
        size_t at = best->kept.count;
        (void)VEC_PUSH(&best->kept);
        void **heap = best->kept.items;
        for (; at && best->precedes(heap[(at - 1) / 2], item, best->context); at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
        heap[at] = item;
        best->spare = NULL;
    } else if (best->wanted && best->precedes(item, best->kept.items[0], best->context)) {
        best->spare = best->kept.items[0];
        sink(best, item, best->kept.count);
    }
}

void best_sort(struct best *best) {
    for (size_t count = best->kept.count; count-- > 1;) {
        void *last = best->kept.items[count];
        best->kept.items[count] = best->kept.items[0];
        sink(best, last, count);
    }
}
