/* How large a layer of a Bloom filter has to be. */
#pragma once

#include "core/base/base.h"

enum { BLOOM_NARROW = 4, BLOOM_WIDE = 8, BLOOM_PROBES_MAX = 16 };

/* An item sets one bit in each 64-bit word of `probes` blocks. */
struct bloom_geometry {
    uint64_t blocks;
    uint8_t block_words; /* BLOOM_NARROW or BLOOM_WIDE. */
    uint8_t probes;
};

#define BLOOM_BYTES_MAX (UINT64_C(1) << 40)

/* The same on every machine. A layer that cannot exist gets more than BLOOM_BYTES_MAX. */
struct bloom_geometry bloom_geometry_for(uint64_t capacity, double error_rate);

static inline uint64_t bloom_geometry_bytes(struct bloom_geometry geometry) {
    return geometry.blocks * geometry.block_words * sizeof(uint64_t);
}
