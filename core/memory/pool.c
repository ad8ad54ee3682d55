#include "core/memory/pool.h"

enum {
    PAGES_MAX = (1 << (32 - POOL_SLOT_BITS)) - 1,
    PAGE_BYTES_MIN = 128,
    PAGE_BYTES_MAX = 64 << 10,
    CLASS_POINTERS = 0,
    NO_SLOT = UINT16_MAX,
    FREED_PER_CALL = 1024,
};

struct pool_class {
    uint32_t with_room;
    uint32_t slots, live;
};

struct free_slot {
    uint16_t zero, next;
};

/* Steps of 2 bytes up to 128, then 16 steps to each doubling. */
static unsigned class_of(size_t size) {
    if (size <= 128) return (unsigned)(MAX(size, sizeof(struct free_slot)) + 1) / 2;
    if (size > POOL_INLINE_MAX) return CLASS_POINTERS;
    unsigned shift = 59 - (unsigned)__builtin_clzll(size - 1);
    return 16 * shift + (unsigned)((size - 1) >> shift) + 1;
}

static size_t stride_of(unsigned size_class) {
    if (size_class == CLASS_POINTERS) return POOL_POINTER_OFFSET + sizeof(void *);
    if (size_class <= 64) return (size_t)size_class * 2;
    return (size_t)(17 + (size_class - 1) % 16) << ((size_class - 1) / 16 - 1);
}

static struct pool_page *page_at(const struct pool *pool, uint32_t link) {
    return &pool->pages.items[link - 1];
}

static void link_page(struct pool *pool, uint32_t link) {
    struct pool_page *page = page_at(pool, link);
    uint32_t *head = &pool->classes.items[page->size_class].with_room;
    page->prev = 0;
    page->next = *head;
    if (*head) page_at(pool, *head)->prev = link;
    *head = link;
}

static void unlink_page(struct pool *pool, const struct pool_page *page) {
    if (page->next) page_at(pool, page->next)->prev = page->prev;
    if (page->prev)
        page_at(pool, page->prev)->next = page->next;
    else
        pool->classes.items[page->size_class].with_room = page->next;
}

static ALWAYS_INLINE void count_spare(struct pool *pool, int64_t bytes) {
    if (!pool->is_compacted) return;
    pool->spare_bytes += (size_t)bytes;
    mem_set_aside(MEM_SPARE, bytes);
}

/* A new page adds at most an eighth to its class, so a small pool wastes as little as a large one. */
static size_t next_page_bytes(const struct pool_class *class, size_t stride) {
    size_t most = MIN(class->live / 8 * stride, MIN(POOL_PAGE_SLOTS * stride, (size_t)PAGE_BYTES_MAX));
    if (most >= 16 * stride) return (size_t)1 << (63 - __builtin_clzll(most));
    return mem_good_size(MAX(most, MAX(stride, (size_t)PAGE_BYTES_MIN)));
}

static NOINLINE void add_page(struct pool *pool, unsigned size_class) {
    while (pool->classes.count <= size_class) *VEC_PUSH(&pool->classes) = (struct pool_class){0};
    uint32_t link = pool->spare_pages;
    if (link) {
        pool->spare_pages = page_at(pool, link)->next;
    } else {
        if (pool->pages.count == PAGES_MAX) panic("one table has outgrown its 2^32 references");
        (void)VEC_PUSH(&pool->places);
        (void)VEC_PUSH(&pool->pages);
        link = (uint32_t)pool->pages.count;
    }
    struct pool_class *class = &pool->classes.items[size_class];
    size_t stride = stride_of(size_class), bytes = next_page_bytes(class, stride);
    void *memory = mem_alloc(bytes);
    ASSERT((uintptr_t)memory >> POOL_ADDRESS_BITS == 0);
    pool->bytes += mem_size(memory);
    pool->places.items[link - 1] =
        (stride << 1 | (size_class == CLASS_POINTERS)) << POOL_ADDRESS_BITS | (uintptr_t)memory;
    *page_at(pool, link) = (struct pool_page){
        .capacity = (uint16_t)(bytes / stride), .first_free = NO_SLOT, .size_class = (uint8_t)size_class};
    class->slots += page_at(pool, link)->capacity;
    count_spare(pool, (int64_t)(page_at(pool, link)->capacity * stride));
    link_page(pool, link);
}

static ALWAYS_INLINE uint32_t take_slot(struct pool *pool, unsigned size_class) {
    if (UNLIKELY(size_class >= pool->classes.count || !pool->classes.items[size_class].with_room))
        add_page(pool, size_class);
    uint32_t link = pool->classes.items[size_class].with_room;
    struct pool_page *page = page_at(pool, link);

    bool reused = page->first_free != NO_SLOT;
    uint32_t ref = (link - 1) << POOL_SLOT_BITS | (reused ? page->first_free : page->touched++);
    char *slot = pool_slot(pool, ref);
    if (reused) page->first_free = ((struct free_slot *)(void *)slot)->next;
    if (++page->live == page->capacity) unlink_page(pool, page);
    pool->classes.items[size_class].live++;
    count_spare(pool, -(int64_t)pool_slot_size(pool, ref));
    return ref;
}

uint32_t pool_alloc(struct pool *pool, size_t size) {
    unsigned size_class = class_of(size);
    uint32_t ref = take_slot(pool, size_class);
    if (size_class == CLASS_POINTERS) {
        char *slot = pool_slot(pool, ref);
        void *record = mem_alloc(size);
        pool->bytes += mem_size(record);
        slot[0] = 1;
        memcpy(slot + POOL_POINTER_OFFSET, &record, sizeof record);
    }
    return ref;
}

static void *copy_block(struct pool *pool, const void *block, size_t used) {
    void *copy = memcpy(mem_alloc(mem_size(block)), block, used);
    pool->bytes += mem_size(copy);
    return copy;
}

static void copy_page(struct pool *copy, uint32_t index) {
    const struct pool_page *page = &copy->pages.items[index];
    uint32_t first = index << POOL_SLOT_BITS;
    char *old = pool_slot(copy, first),
         *own = copy_block(copy, old, page->touched * pool_slot_size(copy, first));
    ASSERT((uintptr_t)own >> POOL_ADDRESS_BITS == 0);
    copy->places.items[index] ^= (uintptr_t)old ^ (uintptr_t)own;
    for (uint32_t ref = first; page->size_class == CLASS_POINTERS && ref < first + page->touched; ref++) {
        void *record = pool_at_if_live(copy, ref);
        if (!record) continue;
        record = copy_block(copy, record, mem_size(record));
        memcpy(pool_slot(copy, ref) + POOL_POINTER_OFFSET, &record, sizeof record);
    }
}

struct pool pool_copy(const struct pool *pool) {
    ASSERT(!pool->is_compacted);
    struct pool copy = {.spare_pages = pool->spare_pages};

    VEC_EACH (class, &pool->classes) *VEC_PUSH(&copy.classes) = *class;
    for (uint32_t index = 0; index < pool->pages.count; index++) {
        *VEC_PUSH(&copy.places) = pool->places.items[index];
        *VEC_PUSH(&copy.pages) = pool->pages.items[index];
        if (pool->pages.items[index].capacity) copy_page(&copy, index);
    }
    return copy;
}

static void release_block(struct pool *pool, void *block) {
    pool->bytes -= mem_size(block);
    mem_free(block);
}

/* It is in no list, and whatever it holds is given up. */
static void release_page(struct pool *pool, uint32_t link) {
    struct pool_page *page = page_at(pool, link);
    uint32_t first = (link - 1) << POOL_SLOT_BITS;
    pool->classes.items[page->size_class].slots -= page->capacity;
    pool->classes.items[page->size_class].live -= page->live;
    count_spare(pool, -(int64_t)((size_t)(page->capacity - page->live) * pool_slot_size(pool, first)));
    release_block(pool, pool_slot(pool, first));
    *page = (struct pool_page){.next = pool->spare_pages};
    pool->spare_pages = link;
}

void pool_free(struct pool *pool, uint32_t ref) {
    uint32_t link = (ref >> POOL_SLOT_BITS) + 1;
    struct pool_page *page = page_at(pool, link);
    if (page->size_class == CLASS_POINTERS) release_block(pool, pool_at(pool, ref));
    *(struct free_slot *)(void *)pool_slot(pool, ref) = (struct free_slot){0, page->first_free};
    page->first_free = ref % POOL_PAGE_SLOTS;
    pool->classes.items[page->size_class].live--;
    count_spare(pool, (int64_t)pool_slot_size(pool, ref));
    if (page->live-- == page->capacity) link_page(pool, link);
    if (page->live) return;
    unlink_page(pool, page);
    release_page(pool, link);
}

bool pool_page_can_go(const struct pool *pool, uint32_t page, unsigned percent) {
    const struct pool_page *own = &pool->pages.items[page];
    if (own->live == own->capacity || own->live * 100U > own->capacity * percent) return false;
    const struct pool_class *class = &pool->classes.items[own->size_class];
    return class->slots - class->live >= own->capacity &&
           (uint64_t)own->live * class->slots <= (uint64_t) class->live * own->capacity;
}

bool pool_page_is_oversized(const struct pool *pool, uint32_t page) {
    const struct pool_page *own = &pool->pages.items[page];
    return own->capacity / 4U >= pool->classes.items[own->size_class].live &&
           own->capacity * stride_of(own->size_class) > 2 * PAGE_BYTES_MIN;
}

size_t pool_evacuate(struct pool *pool, uint32_t page, uint32_t *from, uint32_t *to) {
    const struct pool_page own = pool->pages.items[page]; /* A copy, since adding a page moves the array. */
    unlink_page(pool, &own);
    size_t count = 0;
    for (uint32_t ref = page << POOL_SLOT_BITS; count < own.live; ref++) {
        if (!*pool_slot(pool, ref)) continue;
        from[count] = ref;
        to[count] = take_slot(pool, own.size_class);
        memcpy(pool_slot(pool, to[count++]), pool_slot(pool, ref), pool_slot_size(pool, ref));
    }
    release_page(pool, page + 1);
    return count;
}

void pool_move_page(struct pool *pool, uint32_t page, struct mover *mover) {
    if (!pool->pages.items[page].capacity) return;
    char *memory = pool_slot(pool, page << POOL_SLOT_BITS);
    pool->places.items[page] -= (uintptr_t)memory;
    pool->bytes -= mem_size(memory);
    memory = mover_move(mover, memory);
    pool->bytes += mem_size(memory);
    pool->places.items[page] += (uintptr_t)memory;
}

size_t pool_size_for(size_t size) {
    return stride_of(class_of(size)) + (size > POOL_INLINE_MAX ? mem_good_size(size) : 0);
}

bool pool_fits(const struct pool *pool, uint32_t ref, size_t size) {
    if (size <= POOL_INLINE_MAX)
        return pool->places.items[ref >> POOL_SLOT_BITS] >> POOL_ADDRESS_BITS == stride_of(class_of(size))
                                                                                     << 1;
    return pool->pages.items[ref >> POOL_SLOT_BITS].size_class == CLASS_POINTERS &&
           mem_size(pool_at(pool, ref)) == mem_good_size(size);
}

uint32_t pool_next(const struct pool *pool, uint32_t ref) {
    for (; ref >> POOL_SLOT_BITS < pool->pages.count; ref = (ref | (POOL_PAGE_SLOTS - 1)) + 1) {
        uint32_t first = ref - ref % POOL_PAGE_SLOTS;
        for (uint32_t at = ref; at < first + pool->pages.items[ref >> POOL_SLOT_BITS].touched; at++)
            if (*pool_slot(pool, at)) return at;
    }
    return REF_NONE;
}

bool pool_free_some(struct pool *pool, void (*release)(void *context, void *record), void *context) {
    for (size_t work = 0; pool->pages.count; pool->pages.count--) {
        if (work >= FREED_PER_CALL) return false;
        const struct pool_page *page = &pool->pages.items[pool->pages.count - 1];
        uint32_t first = (uint32_t)(pool->pages.count - 1) << POOL_SLOT_BITS;
        bool pointers = page->size_class == CLASS_POINTERS;
        for (uint32_t i = 0; (release || pointers) && i < page->touched; i++, work++) {
            void *record = pool_at_if_live(pool, first + i);
            if (record && release) release(context, record);
            if (record && pointers) release_block(pool, record);
        }
        if (page->capacity) release_page(pool, (uint32_t)pool->pages.count);
        work += 32;
    }
    VEC_FREE(&pool->places);
    VEC_FREE(&pool->pages);
    VEC_FREE(&pool->classes);
    *pool = (struct pool){.is_compacted = pool->is_compacted};
    return true;
}
