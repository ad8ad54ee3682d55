/* Keeps the first so many of what it is offered, in some order. Fill best_spare(), then call best_offer().
 * It takes twice as many, and then throws out the worse half, so an offer costs a few comparisons however
 * many are wanted (bench/run search: the hundredth page). */
#pragma once

#include "core/base/vec.h"
#include "core/memory/arena.h"
#include "store/search/query/allowance.h"

/* Start with all zeros but for the first six. */
struct best {
    size_t wanted, item_size;
    bool (*precedes)(const void *a, const void *b, const void *context);
    const void *context;
    struct arena *arena;
    struct allowance *allowance;
    VEC(void *) items; /* The first `count` are kept, and the rest are spare. The caller frees it. */
    size_t count;
    const void *bar; /* Unless it is NULL, only what precedes it is worth offering. */
};

/* It is zeros at first, and later may be an item that was thrown out. */
void *best_spare(struct best *best);
void best_offer(struct best *best);
/* Keeps no more than are wanted, and puts those from `first` on in their places. */
void best_sort(struct best *best, size_t first);
