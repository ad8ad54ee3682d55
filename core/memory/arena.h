/* Short-lived memory that is freed all at once. Blocks never move. All zeros is an empty arena. */
#pragma once

#include "core/base/str.h"

struct arena {
    char *next;
    size_t left;
    struct arena_chunk *chunks;
};

void arena_grow(struct arena *arena, size_t size);
/* Frees every block, and keeps one modest chunk for the next use. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

/* A multiple of 8 bytes, and less than is left. */
static inline void *arena_take(struct arena *arena, size_t size) {
    void *block = arena->next;
    arena->next += size;
    arena->left -= size;
    return block;
}

/* Aligned to 8 bytes. */
static inline void *arena_alloc(struct arena *arena, size_t size) {
    size = (size + 7) & ~(size_t)7;
    if (UNLIKELY(size >= arena->left)) arena_grow(arena, size);
    return arena_take(arena, size);
}

/* A copy, with a NUL after it. */
static inline struct str arena_keep(struct arena *arena, struct str text) {
    char *copy = (char *)memcpy(arena_alloc(arena, text.len + 1), text.ptr, text.len);
    copy[text.len] = '\0';
    return (struct str){copy, text.len};
}
