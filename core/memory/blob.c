#include "core/memory/blob.h"

#include "core/memory/spares.h"

#define BORROWER UINT64_C(1)
#define KEEPER (UINT64_C(1) << 32)

static struct blob *start(struct blob *blob, size_t len, uint64_t holder) {
    ASSERT(len <= BLOB_LEN_MAX);
    atomic_init(&blob->holders, holder);
    blob->len = (uint32_t)len;
    blob->bytes = (char *)(blob + 1);
    return blob;
}

static struct blob *blob_with_room(size_t len, size_t room) {
    return start(mem_alloc(sizeof(struct blob) + room), len, KEEPER);
}

struct blob *blob_new(size_t len) {
    return blob_with_room(len, len);
}

struct blob *blob_new_buffer(size_t room) {
    size_t size = sizeof(struct blob) + room;
    void *spare = UNLIKELY(size >= SPARE_BYTES_MIN) ? spares_take(size) : NULL;
    return start(spare ? spare : mem_realloc_buffer(NULL, size), MIN(room, BLOB_LEN_MAX), BORROWER);
}

/* Relaxed: the caller is a holder already, so the count cannot reach zero meanwhile. */
static uint64_t add_holder(struct blob *blob, uint64_t holder) {
    return atomic_fetch_add_explicit(&blob->holders, holder, memory_order_relaxed);
}

struct blob *blob_hold(struct blob *blob) {
    if (add_holder(blob, KEEPER) < KEEPER) mem_set_aside(MEM_BUFFERS, -(int64_t)mem_size(blob));
    return blob;
}

struct blob *blob_borrow(struct blob *blob) {
    add_holder(blob, BORROWER);
    return blob;
}

void blob_release(struct blob *blob) {
    size_t size = mem_size(blob); /* Afterwards a borrower may have freed it. */
    uint64_t left = atomic_fetch_sub_explicit(&blob->holders, KEEPER, memory_order_acq_rel) - KEEPER;
    if (!left)
        mem_free(blob);
    else if (left < KEEPER)
        mem_set_aside(MEM_BUFFERS, (int64_t)size);
}

void blob_return(struct blob *blob) {
    if (atomic_fetch_sub_explicit(&blob->holders, BORROWER, memory_order_acq_rel) == BORROWER)
        mem_free_buffer(blob);
}

static bool is_shared(struct blob *blob) {
    return atomic_load_explicit(&blob->holders, memory_order_acquire) != KEEPER;
}

void blob_release_for_reuse(struct blob *blob) {
    if (is_shared(blob)) return blob_release(blob);
    mem_set_aside(MEM_BUFFERS, (int64_t)mem_size(blob));
    spares_give(blob, blob->len);
}

struct blob *blob_move(struct mover *mover, struct blob *blob) {
    if (is_shared(blob)) return blob;
    ptrdiff_t offset = blob->bytes - (char *)blob;
    blob = mover_move(mover, blob);
    blob->bytes = (char *)blob + offset;
    return blob;
}

struct blob *blob_adopt(struct blob *blob, struct str text) {
    /* The cheap tests come first, and pass for one text only: other shards may be asking about the rest. */
    size_t size = mem_size(blob);
    if (text.len <= size / 2 || (uintptr_t)text.ptr - (uintptr_t)blob >= size ||
        blob->bytes != (char *)(blob + 1) || blob->len > text.len + 2 * (size_t)BLOB_ADOPTED_SLACK)
        return NULL;
    blob->bytes = (char *)text.ptr;
    blob->len = (uint32_t)text.len;
    return blob_hold(blob);
}

struct blob *blob_resize(struct blob *blob, size_t len, size_t keep) {
    size_t room = mem_size(blob) - (size_t)(blob->bytes - (char *)blob);
    if (!is_shared(blob) && len <= room && len >= room - room / 3) {
        blob->len = (uint32_t)len;
        return blob;
    }
    /* What is extended once is extended again, and spare room keeps that linear. */
    struct blob *resized = blob_with_room(len, keep && len > room ? MAX(len, room + room / 4) : len);
    memcpy(resized->bytes, blob->bytes, MIN(keep, len));
    blob_release(blob);
    return resized;
}
