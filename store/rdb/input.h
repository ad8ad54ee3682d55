/* The format's numbers and strings, on the way in.
 *
 * The first fault is kept and ends the input; every read then gives zero or an empty string. So a caller
 * need look for a fault only in its loops, and before it trusts what it has read. */
#pragma once

#include "core/memory/arena.h"
#include "store/rdb/format.h"
#include "store/types/packed.h"

#define RDB_FAULT_SHORT "it ends too soon"

struct rdb_input {
    const uint8_t *at, *end;
    const char *fault;
    struct arena *arena; /* For strings that do not lie in the input as they are. */
};

static inline struct rdb_input rdb_input_of(struct str bytes, struct arena *arena) {
    return (struct rdb_input){(const uint8_t *)bytes.ptr, (const uint8_t *)bytes.ptr + bytes.len, NULL,
                              arena};
}

static inline size_t rdb_left(const struct rdb_input *in) { return (size_t)(in->end - in->at); }

static inline void rdb_fail(struct rdb_input *in, const char *fault) {
    if (!in->fault) in->fault = fault;
    in->at = in->end;
}

/* False after any fault, this one or an earlier. */
static inline bool rdb_check(struct rdb_input *in, bool holds, const char *fault) {
    if (UNLIKELY(!holds)) rdb_fail(in, fault);
    return !in->fault;
}

static inline struct str rdb_get_bytes(struct rdb_input *in, uint64_t len) {
    if (UNLIKELY(len > rdb_left(in))) {
        rdb_fail(in, RDB_FAULT_SHORT);
        return STR("");
    }
    in->at += len;
    return (struct str){(const char *)in->at - len, len};
}

/* Both are little-endian, of 1 to 8 bytes. */
static inline uint64_t rdb_get_unsigned(struct rdb_input *in, size_t width) {
    uint64_t number = 0;
    struct str bytes = rdb_get_bytes(in, width);
    if (LIKELY(bytes.len)) memcpy(&number, bytes.ptr, width);
    return number;
}

static inline int64_t rdb_get_signed(struct rdb_input *in, size_t width) {
    size_t unused_bits = (64 - 8 * width) % 64;
    return (int64_t)(rdb_get_unsigned(in, width) << unused_bits) >> unused_bits;
}

static inline unsigned rdb_get_byte(struct rdb_input *in) { return (unsigned)rdb_get_unsigned(in, 1); }
static inline int64_t rdb_get_int64(struct rdb_input *in) { return rdb_get_signed(in, sizeof(int64_t)); }

static inline uint64_t rdb_finish_length(struct rdb_input *in, unsigned first) {
    if (LIKELY(first < RDB_LEN_14)) return first;
    if (first < RDB_LEN_32) return (first - RDB_LEN_14) << 8 | rdb_get_byte(in);
    if (first == RDB_LEN_32) return __builtin_bswap32((uint32_t)rdb_get_unsigned(in, 4));
    if (first == RDB_LEN_64) return __builtin_bswap64(rdb_get_unsigned(in, 8));
    rdb_fail(in, "a length is malformed");
    return 0;
}

static inline uint64_t rdb_get_length(struct rdb_input *in) {
    return rdb_finish_length(in, rdb_get_byte(in));
}

/* How many things follow, each of which takes at least this many bytes. */
static inline size_t rdb_get_count(struct rdb_input *in, size_t least_bytes) {
    uint64_t count = rdb_get_length(in);
    return rdb_check(in, count <= rdb_left(in) / least_bytes, RDB_FAULT_SHORT) ? count : 0;
}

struct packed_item rdb_finish_long_item(struct rdb_input *in, unsigned first);

/* A string, or the integer that stands for one. */
static ALWAYS_INLINE struct packed_item rdb_get_item(struct rdb_input *in) {
    unsigned first = rdb_get_byte(in);
    if (UNLIKELY(first >= RDB_LEN_32)) return rdb_finish_long_item(in, first);
    return packed_raw(rdb_get_bytes(in, rdb_finish_length(in, first)));
}

static inline struct str rdb_text_of(struct rdb_input *in, struct packed_item item) {
    if (LIKELY(item.ptr)) return (struct str){item.ptr, item.len};
    return int_str_in(arena_alloc(in->arena, INT64_TEXT_MAX), item.number);
}

static inline struct str rdb_get_string(struct rdb_input *in) { return rdb_text_of(in, rdb_get_item(in)); }

static inline void rdb_skip_string(struct rdb_input *in) {
    unsigned first = rdb_get_byte(in);
    uint64_t len;
    if (first == RDB_LZF) {
        len = rdb_get_length(in);
        rdb_get_length(in);
    } else {
        len = first >= RDB_INT_8 && first <= RDB_INT_32 ? 1U << (first - RDB_INT_8)
                                                        : rdb_finish_length(in, first);
    }
    rdb_get_bytes(in, len);
}
