/* A growable array of any type. All zeros is an empty one. Growth moves the items. */
#pragma once

#include "core/memory/memory.h"

#define VEC(type)                                                                                            \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

/* One that is counted in MEM_BUFFERS, for what grows with requests and so must not cost a key. The other
 * macros know it at compile time by the type of its capacity. */
#define BUFFER_VEC(type)                                                                                     \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count;                                                                                        \
        unsigned long long capacity;                                                                         \
    }
#define VEC_CHOOSE(v, for_data, for_buffer)                                                                  \
    _Generic((v)->capacity, size_t : for_data, unsigned long long : for_buffer)

#define VEC_GROW(v)                                                                                          \
    ((v)->capacity = (v)->capacity ? (v)->capacity * 2 : 4,                                                  \
     (v)->items = VEC_CHOOSE(v, mem_realloc, mem_realloc_buffer)(                                            \
         (v)->items, (v)->capacity * sizeof(__typeof__(*(v)->items))))

/* Yields the address of a new, uninitialised last item. */
#define VEC_PUSH(v)                                                                                          \
    (UNLIKELY((v)->count == (v)->capacity) ? (void)VEC_GROW(v) : (void)0, &(v)->items[(v)->count++])
#define VEC_EACH(item, v)                                                                                    \
    for (__typeof__((v)->items + 0)(item) = (v)->items; (size_t)((item) - (v)->items) < (v)->count; (item)++)
#define VEC_FREE(v)                                                                                          \
    (VEC_CHOOSE(v, mem_free, mem_free_buffer)((v)->items), (v)->items = NULL, (v)->count = (v)->capacity = 0)
