/* HyperLogLog sketches, byte for byte as Redis keeps them in strings:
 *
 *     "HYLL" | encoding | 3 unused | cached count, little-endian, top bit set if stale | registers
 *
 * The registers are packed 6 bits each (dense), or run-length coded (sparse). A client can write any
 * bytes into a string, so nothing here trusts more than hll_is_sketch() has checked. */
#pragma once

#include "core/base/str.h"

enum {
    HLL_INDEX_BITS = 14,
    HLL_REGISTERS = 1 << HLL_INDEX_BITS,
    HLL_REGISTER_BITS = 6,
    HLL_RANKS = 1 << HLL_REGISTER_BITS,
    HLL_HEADER_LEN = 16,
    HLL_DENSE_LEN = HLL_HEADER_LEN + HLL_REGISTERS * HLL_REGISTER_BITS / 8,
};

/* What one element says: this register is at least this. */
struct hll_sample {
    uint16_t index;
    uint8_t rank;
};

/* One byte a register, for merging. All zeros is the empty set. */
struct hll_registers {
    _Alignas(CACHE_LINE) uint8_t ranks[HLL_REGISTERS];
};

/* A sketch being changed. A dense one changes in place; a sparse one needs hll_room_for() bytes. */
struct hll {
    char *bytes;
    size_t len;
    size_t sparse_len_max; /* Rather than grow past this, it turns dense. */
};

enum hll_outcome { HLL_UNCHANGED, HLL_CHANGED, HLL_DAMAGED };

struct str hll_empty(void);
bool hll_is_sketch(struct str text);
bool hll_is_dense(struct str sketch);
size_t hll_room_for(struct str sketch);
static inline struct str hll_str(const struct hll *hll) { return (struct str){hll->bytes, hll->len}; }

struct hll_sample hll_sample_of(struct str element);
/* The byte of a dense sketch at which a register begins. */
static inline size_t hll_dense_offset(unsigned index) {
    return HLL_HEADER_LEN + index * HLL_REGISTER_BITS / 8;
}

/* Each of these leaves the cached count stale if it changes a register. */
enum hll_outcome hll_add(struct hll *hll, struct hll_sample sample);
enum hll_outcome hll_make_dense(struct hll *hll);
/* The registers already include the sketch's own, by a successful hll_merge_into(). Always stale. */
void hll_raise_to(struct hll *hll, const struct hll_registers *registers);

/* Both are false if the sketch is damaged. The second ignores the cached count. */
bool hll_merge_into(struct hll_registers *registers, struct str sketch);
bool hll_count(struct str sketch, uint64_t *count);
uint64_t hll_count_registers(const struct hll_registers *registers);

/* False if it is stale. */
bool hll_cached_count(struct str sketch, uint64_t *count);
void hll_cache_count(char *sketch, uint64_t count);
