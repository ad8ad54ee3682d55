/* Reference-counted bytes, so that a reply can send a large value without copying it.
 * Only a sole holder may change them. A blob counts as data while someone keeps it, and as a buffer while it
 * is only borrowed, so a deleted value that waits for a slow client takes no room from the keys. */
#pragma once

#include <stdatomic.h>

#include "core/base/str.h"
#include "core/memory/holes.h"

struct blob {
    _Atomic uint64_t holders; /* Keepers in the high half, borrowers in the low. */
    uint32_t len;
    char *bytes; /* Somewhere in the same block. */
};

#define BLOB_LEN_MAX ((size_t)UINT32_MAX)

/* The bytes are uninitialised. */
struct blob *blob_new(size_t len);
struct blob *blob_hold(struct blob *blob);
void blob_release(struct blob *blob);
/* The same, for one whose place a buffer has taken: its block may serve as the next buffer. */
void blob_release_for_reuse(struct blob *blob);
/* Uninitialised, and borrowed by the caller. */
struct blob *blob_new_buffer(size_t room);
struct blob *blob_borrow(struct blob *blob);
void blob_return(struct blob *blob);
/* See mover_move(). One that is shared stays where it is. */
struct blob *blob_move(struct mover *mover, struct blob *blob);
/* Gives up `blob` for one that the caller holds alone, with the first `keep` bytes preserved. */
struct blob *blob_resize(struct blob *blob, size_t len, size_t keep);

/* Narrows a blob to this text and holds it, if the text lies in it and nearly fills its block. Otherwise
 * NULL. It works once for a blob, whose first holder must keep its own account of where its bytes are. */
struct blob *blob_adopt(struct blob *blob, struct str text);

/* What an adopted blob may hold besides the text. */
enum { BLOB_ADOPTED_SLACK = 1024 };

static inline struct str blob_str(const struct blob *blob) { return (struct str){blob->bytes, blob->len}; }
