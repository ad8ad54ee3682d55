/* One owner's records, named by 32-bit references.
 *
 * Against one malloc each, a record is rounded up to 2 bytes rather than 16, costs half as much to
 * point at, and goes with its page when the owner is freed. Records move only on request, and are aligned to
 * 2 bytes. All zeros is an empty pool. A record's first byte must never be zero: that marks a free slot. */
#pragma once

#include <string.h>

#include "core/base/vec.h"
#include "core/memory/holes.h"

#define REF_NONE UINT32_MAX

enum {
    POOL_INLINE_MAX = 1024, /* A larger record is allocated alone, and its slot points at it. */
    POOL_SLOT_BITS = 10,
    POOL_PAGE_SLOTS = 1 << POOL_SLOT_BITS,
    POOL_ADDRESS_BITS = 48,
    POOL_POINTER_OFFSET = 4,
    POOL_PREFETCHED_MAX = 6 * CACHE_LINE,
};

struct pool_page {
    uint32_t prev, next; /* Among its class's pages that have room. */
    uint16_t capacity, live;
    uint16_t touched; /* Slots from here on were never used. */
    uint16_t first_free;
    uint8_t size_class;
};

struct pool {
    /* Per page, all that a look-up needs: stride, "slots hold pointers" bit and address. */
    VEC(uint64_t) places;
    VEC(struct pool_page) pages;
    VEC(struct pool_class) classes;
    uint32_t spare_pages; /* A list of unused page numbers. Like every page link, it holds number + 1. */
    bool is_compacted; /* Its owner reclaims free slots, so they count as MEM_SPARE. Set while it is empty. */
    size_t bytes;
    size_t spare_bytes; /* Kept only if is_compacted. */
};

/* Of a pool that is not compacted. Every record keeps its reference. */
struct pool pool_copy(const struct pool *pool);
uint32_t pool_alloc(struct pool *pool, size_t size);
void pool_free(struct pool *pool, uint32_t ref);
/* What a record of this size takes. */
size_t pool_size_for(size_t size);
/* Whether the record can take this size where it is, without waste. */
bool pool_fits(const struct pool *pool, uint32_t ref, size_t size);
/* The first record at or after this reference, or REF_NONE. Going through a pool this way reads memory in
 * order, and survives frees:  for (ref = pool_next(p, 0); ref != REF_NONE; ref = pool_next(p, ref + 1)) */
uint32_t pool_next(const struct pool *pool, uint32_t ref);
/* Frees a few pages, first showing each record to `release` if given. True once the pool is empty. */
bool pool_free_some(struct pool *pool, void (*release)(void *context, void *record), void *context);

/* Whether the other pages of its size have room for this page's records, and it is no fuller than their
 * average, nor than `percent`. */
bool pool_page_can_go(const struct pool *pool, uint32_t page, unsigned percent);
/* Whether all the records of its size would fill at most a quarter of it, and smaller pages can be had. */
bool pool_page_is_oversized(const struct pool *pool, uint32_t page);
/* Moves the records of a page of either kind and frees it. Returns how many, with their old and new
 * references. */
size_t pool_evacuate(struct pool *pool, uint32_t page, uint32_t *from, uint32_t *to);
/* See mover_move(). References stay as they are. */
void pool_move_page(struct pool *pool, uint32_t page, struct mover *mover);

/* What to prefetch for pool_at(). */
static ALWAYS_INLINE char *pool_slot(const struct pool *pool, uint32_t ref) {
    uint64_t place = pool->places.items[ref >> POOL_SLOT_BITS];
    char *page = (char *)(uintptr_t)(place & ((1ULL << POOL_ADDRESS_BITS) - 1));
    return page + (ref & ((1U << POOL_SLOT_BITS) - 1)) * (place >> (POOL_ADDRESS_BITS + 1));
}

static inline size_t pool_slot_size(const struct pool *pool, uint32_t ref) {
    return pool->places.items[ref >> POOL_SLOT_BITS] >> (POOL_ADDRESS_BITS + 1);
}

static ALWAYS_INLINE bool pool_holds_pointer(const struct pool *pool, uint32_t ref) {
    return pool->places.items[ref >> POOL_SLOT_BITS] >> POOL_ADDRESS_BITS & 1;
}

static ALWAYS_INLINE void *pool_at(const struct pool *pool, uint32_t ref) {
    char *record = pool_slot(pool, ref);
    if (UNLIKELY(pool_holds_pointer(pool, ref))) memcpy(&record, record + POOL_POINTER_OFFSET, sizeof record);
    return record;
}

/* False if no record can have this reference. It does not read the slot. */
static ALWAYS_INLINE bool pool_was_used(const struct pool *pool, uint32_t ref) {
    uint32_t number = ref >> POOL_SLOT_BITS;
    return number < pool->pages.count && ref % (1U << POOL_SLOT_BITS) < pool->pages.items[number].touched;
}

/* NULL unless some record has this reference. Any number may be asked about. */
static ALWAYS_INLINE void *pool_at_if_live(const struct pool *pool, uint32_t ref) {
    return LIKELY(pool_was_used(pool, ref) && *pool_slot(pool, ref)) ? pool_at(pool, ref) : NULL;
}

/* What pool_at_if_live() reads besides. */
static ALWAYS_INLINE void pool_prefetch_page(const struct pool *pool, uint32_t ref) {
    PREFETCH(&pool->pages.items[ref >> POOL_SLOT_BITS].touched);
}

/* Starts loading a record: its first lines and its last. */
static ALWAYS_INLINE void pool_prefetch(const struct pool *pool, uint32_t ref) {
    const char *slot = pool_slot(pool, ref);
    size_t size = MIN(pool_slot_size(pool, ref), (size_t)POOL_PREFETCHED_MAX);
    for (size_t offset = 0; offset < size; offset += CACHE_LINE) PREFETCH(slot + offset);
    PREFETCH(slot + size - 1);
}

/* For a loop that reads the start of each record: call it at the top of every pass. */
static inline void pool_prefetch_ahead(const struct pool *pool, const uint32_t *refs, size_t count,
                                       size_t i) {
    enum { AHEAD = 24 };
    for (size_t next = i ? i + AHEAD : 0; next <= i + AHEAD && next < count; next++) {
        PREFETCH(pool_slot(pool, refs[next]));
        PREFETCH(pool_slot(pool, refs[next]) + 20);
    }
}
