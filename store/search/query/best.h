/* Keeps the first so many of what it is offered, in some order. Fill best_spare(), then call best_offer(). */
#pragma once

#include "core/base/vec.h"
#include "core/memory/arena.h"

/* Start with all zeros but for the first five. */
struct best {
    size_t wanted, item_size;
    bool (*precedes)(const void *a, const void *b, const void *context);
    const void *context;
    struct arena *arena;
    VEC(void *) kept; /* A heap with the last in front, until it is sorted. The caller frees it. */
    void *spare;
};

/* It is zeros at first, and later may be an item that was turned out. */
void *best_spare(struct best *best);
void best_offer(struct best *best);
void best_sort(struct best *best);

/* What an offer has to beat, or NULL if there is still room. */
static inline const void *best_bar(const struct best *best) {
    return best->kept.count && best->kept.count == best->wanted ? best->kept.items[0] : NULL;
}
