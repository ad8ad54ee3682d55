#include "core/memory/holes.h"

#include <string.h>
#include <sys/mman.h>

#ifndef GYRE_SYSTEM_MALLOC
#include <mimalloc.h>
#endif

enum { PLUGS_PER_MOVE_MAX = 1024, PLUGS_FREED_PER_CALL = 256 };

size_t holes_size(void) {
    size_t resident = mem_resident(), allocated = mem_used() + mem_in(MEM_SPARE);
    return resident - MIN(resident, allocated);
}

#ifdef GYRE_SYSTEM_MALLOC

/* Everything moves, so that a sanitizer sees any pointer that is left behind. */
static bool must_leave(const void *block) { return block != NULL; }
static bool must_avoid(const void *block) { return block == NULL; }
void holes_reset_survey(void) {}
bool holes_survey_some(struct survey **survey) { return !*survey; }
void holes_return_eagerly(bool eagerly) { (void)eagerly; }
void holes_use_huge_pages(size_t heap_bytes) { (void)heap_bytes; }
void holes_note_growth(void) {}
void holes_stop_huge_pages(void) {}

#else

enum {
    SLICE_BITS = 16, /* Every page is a run of such slices. */
    SLICES = 1 << 22,
    SIZE_CLASSES = 128,
    LEVELS = 16, /* Of fullness. */
    /* Full pages are visited last, but for a few of each size. So many in a row mean that no others follow.
     */
    FULL_IN_A_ROW_MAX = 4 * SIZE_CLASSES,
    KEPT_MS = 10000,
    ARENA_ALIGNMENT = 64 << 20,
    HUGE_FROM_BYTES = 8 << 20,
};

/* By address, wrapping: the size class of a marked page, or 0. A mistake here only costs a move. */
static _Atomic uint8_t marks[SLICES];

static struct {
    _Atomic(char *) start;
    size_t size;
    atomic_bool advised;
} huge_arena;

/* Four to each doubling, as the allocator's are. */
static uint8_t size_class_of(size_t block_size) {
    if (block_size <= 64) return (uint8_t)(block_size / 8);
    unsigned shift = 61 - (unsigned)__builtin_clzll(block_size - 1);
    return (uint8_t)MIN(4 * shift + ((block_size - 1) >> shift) - 11, (size_t)SIZE_CLASSES - 1);
}

static _Atomic uint8_t *mark_at(const void *address) {
    return &marks[((uintptr_t)address >> SLICE_BITS) % SLICES];
}

/* A marked page may have gone meanwhile, and one of another size have taken its place. */
static bool must_leave(const void *block) {
    uint8_t mark = atomic_load_explicit(mark_at(block), memory_order_relaxed);
    return mark && mark == size_class_of(mem_size(block));
}

static bool must_avoid(const void *block) { return must_leave(block); }

void holes_reset_survey(void) {
    /* Whole pages are dropped rather than cleared, so that only those with marks are ever resident. */
    enum { PAGE_MAX = 64 << 10 };
    char *first = (char *)marks, *end = first + sizeof marks;
    char *aligned = first + -(uintptr_t)first % PAGE_MAX, *aligned_end = end - (uintptr_t)end % PAGE_MAX;
    memset(first, 0, (size_t)(aligned - first));
    memset(aligned_end, 0, (size_t)(end - aligned_end));
    madvise(aligned, (size_t)(aligned_end - aligned), MADV_DONTNEED);
}

struct survey {
    struct {
        size_t free_blocks;
        size_t blocks[LEVELS]; /* In the pages of each level. Then, how many of those are to be given up. */
    } by_class[SIZE_CLASSES];
    bool marking;
    size_t full_in_a_row;
};

static bool visit_page(const mi_heap_t *heap, const mi_heap_area_t *page, void *block, size_t size,
                       void *context) {
    (void)heap, (void)block;
    struct survey *survey = context;
    size_t blocks = page->committed / size;
    if (page->used >= blocks) return ++survey->full_in_a_row < FULL_IN_A_ROW_MAX;
    survey->full_in_a_row = 0;
    uint8_t size_class = size_class_of(size);
    size_t *level = &survey->by_class[size_class].blocks[page->used * LEVELS / blocks];
    if (!survey->marking) {
        survey->by_class[size_class].free_blocks += blocks - page->used;
        *level += blocks;
    } else if (*level >= blocks) {
        *level -= blocks;
        const char *start = page->blocks, *end = start + page->reserved;
        for (const char *at = start - (uintptr_t)start % (1 << SLICE_BITS); at < end; at += 1 << SLICE_BITS)
            atomic_store_explicit(mark_at(at), size_class, memory_order_relaxed);
    }
    return true;
}

static void choose_sparsest(struct survey *survey) {
    for (int i = 0; i < SIZE_CLASSES; i++) {
        size_t left = survey->by_class[i].free_blocks, *levels = survey->by_class[i].blocks;
        for (size_t *level = levels; level < levels + LEVELS; level++) {
            *level = MIN(*level, left);
            left -= *level;
        }
    }
}

bool holes_survey_some(struct survey **survey) {
    struct survey *own = *survey;
    if (!own) {
        mi_collect(false);
        *survey = memset(mem_realloc_buffer(NULL, sizeof *own), 0, sizeof *own);
        return false;
    }
    own->full_in_a_row = 0;
    mi_heap_visit_blocks(mi_heap_get_default(), false, visit_page, own);
    if (!own->marking) {
        choose_sparsest(own);
        own->marking = true;
        return false;
    }
    mem_free_buffer(own);
    *survey = NULL;
    return true;
}

void holes_return_eagerly(bool eagerly) { mi_option_set(mi_option_decommit_delay, eagerly ? 0 : KEPT_MS); }

AT_START(keep_free_pages) {
    holes_return_eagerly(false);
    mi_option_set(mi_option_decommit_extend_delay, 0); /* Or a steady run of frees puts it off for ever. */
}

/* The allocator's own option for huge pages would keep it from ever giving a part of a segment back. */
void holes_use_huge_pages(size_t heap_bytes) {
    size_t size = (2 * heap_bytes / ARENA_ALIGNMENT + 1) * ARENA_ALIGNMENT;
    char *start = mmap(NULL, size + ARENA_ALIGNMENT, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return;
    start += -(uintptr_t)start % ARENA_ALIGNMENT;

    mi_manage_os_memory(start, size, /* committed */ false, /* large */ false, /* zero */ true, -1);
    huge_arena.size = size;
    atomic_store(&huge_arena.start, start);
}

void holes_note_growth(void) {
    /* Relaxed: it is only advice. */
    if (atomic_load_explicit(&huge_arena.advised, memory_order_relaxed) ||
        mem_used_by_thread() < HUGE_FROM_BYTES)
        return;
    char *start = atomic_exchange(&huge_arena.advised, true) ? NULL : atomic_load(&huge_arena.start);
    if (start) madvise(start, huge_arena.size, MADV_HUGEPAGE);
}

void holes_stop_huge_pages(void) {
    char *start = atomic_exchange(&huge_arena.start, NULL);
    if (start) madvise(start, huge_arena.size, MADV_NOHUGEPAGE);
}

#endif

static void *move(struct mover *mover, void *block, size_t size, void *(*allocate)(size_t size)) {
    /* Counted twice during the copy, it would make other shards evict keys or refuse writes. */
    int64_t held = (int64_t)mem_size(block);
    mem_set_aside(MEM_BUFFERS, held);
    for (int plugs = 0; plugs < PLUGS_PER_MOVE_MAX; plugs++) {
        void *fresh = allocate(size);
        if (!must_avoid(fresh)) {
            memcpy(fresh, block, size);
            mem_free_buffer(block);
            mover->moved_bytes += size;
            return fresh;
        }
        mem_set_aside(MEM_BUFFERS, (int64_t)mem_size(fresh));
        *(void **)fresh = mover->plugs;
        mover->plugs = fresh;
    }
    mem_set_aside(MEM_BUFFERS, -held);
    return block;
}

void *mover_move(struct mover *mover, void *block) {
    return must_leave(block) ? move(mover, block, mem_size(block), mem_alloc) : block;
}

void *mover_move_lines(struct mover *mover, void *block, size_t size) {
    return must_leave(block) ? move(mover, block, size, mem_alloc_lines) : block;
}

bool mover_finish_some(struct mover *mover) {
    for (int i = 0; i < PLUGS_FREED_PER_CALL && mover->plugs; i++) {
        void *plug = mover->plugs;
        mover->plugs = *(void **)plug;
        mem_free_buffer(plug);
    }
    return !mover->plugs;
}
