/* A run of strings, in any of the layouts that the format has had. */
#pragma once

#include "store/rdb/input.h"

enum rdb_layout {
    LAYOUT_PLAIN, /* A count, then the strings. Each of the others lies within one string. */
    LAYOUT_LONE,
    LAYOUT_LISTPACK,
    LAYOUT_ZIPLIST,
    LAYOUT_ZIPMAP,
    LAYOUT_INTSET,
};

struct rdb_sequence {
    struct rdb_input *in; /* Faults go here. */
    struct rdb_input inner;
    enum rdb_layout layout;
    size_t left;     /* There are bytes enough for so many. */
    size_t width;    /* Of an intset's numbers. */
    size_t previous; /* The size of a ziplist's last entry. */
};

/* The strings come in groups of `stride`, and it is those that a plain layout counts. */
struct rdb_sequence rdb_sequence_open(struct rdb_input *in, enum rdb_layout layout, size_t stride);
/* It lasts as long as the input and what is now in its arena. Reading past the end is a fault. */
struct packed_item rdb_sequence_next_inner(struct rdb_sequence *sequence);

static inline bool rdb_sequence_has_more(const struct rdb_sequence *sequence) {
    return sequence->left && !sequence->in->fault;
}

/* Most of a listpack is small numbers and short strings (bench/run commands: RESTORE). False, with nothing
 * read, for any other element, a damaged one and the last. */
static ALWAYS_INLINE bool rdb_listpack_next_short(struct rdb_sequence *sequence, struct packed_item *item) {
    const uint8_t *at = sequence->inner.at;
    size_t bytes_left = rdb_left(&sequence->inner), size = 1;
    if (UNLIKELY(sequence->left < 2 || bytes_left < 2)) return false;
    if (*at < LISTPACK_STRING_6) {
        *item = packed_int(*at);
    } else {
        *item = (struct packed_item){.ptr = (const char *)at + 1, .len = *at - (size_t)LISTPACK_STRING_6};
        size += item->len;
        if (*at >= LISTPACK_INT_13 || size >= bytes_left) return false;
    }
    if (UNLIKELY(at[size] != size)) return false;
    sequence->inner.at += size + 1;
    sequence->left--;
    return true;
}

static ALWAYS_INLINE struct packed_item rdb_sequence_next(struct rdb_sequence *sequence) {
    struct packed_item item;
    if (sequence->layout == LAYOUT_LISTPACK && LIKELY(rdb_listpack_next_short(sequence, &item))) return item;
    if (sequence->layout > LAYOUT_LONE) return rdb_sequence_next_inner(sequence);
    sequence->left--;
    return rdb_get_item(sequence->in);
}

static inline struct str rdb_sequence_next_text(struct rdb_sequence *sequence) {
    return rdb_text_of(sequence->in, rdb_sequence_next(sequence));
}

int64_t rdb_number_of(struct rdb_input *in, struct packed_item item);

static ALWAYS_INLINE int64_t rdb_sequence_next_number(struct rdb_sequence *sequence) {
    struct packed_item item = rdb_sequence_next(sequence);
    return LIKELY(!item.ptr) ? item.number : rdb_number_of(sequence->in, item);
}
