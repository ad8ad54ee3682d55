#include "store/rdb/compress.h"

enum {
    LITERALS_MAX = 32,
    RUN_SHIFT = 5,
    RUN_CONTINUES = 7,
    RUN_BIAS = 2,
    RUN_MAX = RUN_BIAS + RUN_CONTINUES + UINT8_MAX,
    DISTANCE_MAX = 1 << 13,
    WORD = sizeof(uint64_t),
    SEEN_BITS_MAX = 12,
    PATIENCE_BITS = 5, /* After each 32 misses in a row, the search takes longer steps. */
};

static inline uint32_t four_at(const uint8_t *at) {
    uint32_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

static inline uint64_t word_at(const uint8_t *at) {
    uint64_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* One copy of a fixed size beats one of the right size, where the source is long enough for it. */
static inline void copy_literals(uint8_t *to, const uint8_t *from, size_t count, const uint8_t *source_end) {
    if (LIKELY(source_end - from >= LITERALS_MAX))
        memcpy(to, from, LITERALS_MAX);
    else
        memcpy(to, from, count);
}

/* Stops once it is past `full`. */
static inline uint8_t *put_literals(uint8_t *out, const uint8_t *full, const uint8_t *from, const uint8_t *to,
                                    const uint8_t *text_end) {
    while (from < to && out <= full) {
        size_t count = MIN((size_t)(to - from), (size_t)LITERALS_MAX);
        *out++ = (uint8_t)(count - 1);
        copy_literals(out, from, count, text_end);
        out += count;
        from += count;
    }
    return out;
}

static inline uint8_t *put_run(uint8_t *out, size_t len, size_t distance) {
    size_t code = len - RUN_BIAS;
    out[0] = (uint8_t)(MIN(code, (size_t)RUN_CONTINUES) << RUN_SHIFT | (distance - 1) >> 8);
    out[1] = (uint8_t)(code - RUN_CONTINUES);
    out += 1 + (code >= RUN_CONTINUES);
    *out = (uint8_t)(distance - 1);
    return out + 1;
}

static inline size_t shared_len(const uint8_t *a, const uint8_t *b, size_t most) {
    size_t len = 0;
    for (; len + WORD <= most; len += WORD) {
        uint64_t differing = word_at(a + len) ^ word_at(b + len);
        if (differing) return len + (size_t)__builtin_ctzll(differing) / 8;
    }
    while (len < most && a[len] == b[len]) len++;
    return len;
}

size_t lzf_pack(struct str text, char *out, size_t most) {
    ASSERT(text.len <= LZF_PACKED_TEXT_MAX);
    /* Where each four bytes were last met. A short text clears only a part. */
    uint16_t seen[1 << SEEN_BITS_MAX];
    unsigned bits = MIN(64 - (unsigned)__builtin_clzll(text.len | 64), (unsigned)SEEN_BITS_MAX);
    memset(seen, 0, sizeof *seen << bits);

    const uint8_t *in = (const uint8_t *)text.ptr, *end = in + text.len;
    uint8_t *next = (uint8_t *)out, *full = next + most;
    size_t done = 0;
    for (size_t at = 1; at + sizeof(uint32_t) <= text.len;) {
        uint16_t *slot = &seen[four_at(in + at) * 0x9e3779b1U >> (32 - bits)];
        size_t earlier = *slot;
        *slot = (uint16_t)at;
        /* A run that was extended far backwards ends before places that were seen, this one perhaps. */
        if (four_at(in + earlier) != four_at(in + at) || at - earlier - 1 >= DISTANCE_MAX) {
            at += 1 + ((at - done) >> PATIENCE_BITS);
            continue;
        }
        while (at > done && earlier && in[at - 1] == in[earlier - 1]) at--, earlier--;
        size_t len = shared_len(in + at, in + earlier, MIN(text.len - at, (size_t)RUN_MAX));
        next = put_literals(next, full, in + done, in + at, end);
        if (next > full) return 0;
        next = put_run(next, len, at - earlier);
        done = at += len;
    }
    next = put_literals(next, full, in + done, end, end);
    return next > full ? 0 : (size_t)(next - (uint8_t *)out);
}

/* The run may overlap itself, and then repeats. */
static inline void copy_run(uint8_t *to, size_t distance, size_t len) {
    const uint8_t *from = to - distance;
    if (LIKELY(distance >= 2 * WORD))
        for (size_t i = 0; i < len; i += 2 * WORD) memcpy(to + i, from + i, 2 * WORD);
    else if (distance == 1)
        memset(to, *from, len);
    else
        for (size_t i = 0; i < len; i++) to[i] = from[i];
}

/* With `out` NULL it only counts. Returns 0 if the codes are unsound or give more than `most`. */
static ALWAYS_INLINE uint64_t decode(struct str codes, uint8_t *out, uint64_t most) {
    const uint8_t *at = (const uint8_t *)codes.ptr, *end = at + codes.len;
    uint64_t done = 0;
    while (at < end) {
        size_t control = *at++, left = (size_t)(end - at), len;
        if (control < LITERALS_MAX) {
            len = control + 1;
            if (UNLIKELY(len > left || len > most - done)) return 0;
            if (out) copy_literals(out + done, at, len, end);
            at += len;
        } else {
            size_t continues = control >> RUN_SHIFT == RUN_CONTINUES;
            if (UNLIKELY(continues >= left)) return 0;
            len = RUN_BIAS + (control >> RUN_SHIFT) + continues * *at;
            size_t distance = (control % LITERALS_MAX << 8 | at[continues]) + 1;
            if (UNLIKELY(distance > done || len > most - done)) return 0;
            if (out) copy_run(out + done, distance, len);
            at += 1 + continues;
        }
        done += len;
    }
    return done;
}

__attribute__((nonnull)) bool lzf_unpack(struct str codes, char *out, size_t len) {
    return len && decode(codes, (uint8_t *)out, len) == len;
}

uint64_t lzf_unpacked_len(struct str codes) { return decode(codes, NULL, UINT64_MAX); }
