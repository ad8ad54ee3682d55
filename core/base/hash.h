/* Hashes and random numbers, seeded once per process by the kernel. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/base/str.h"

extern uint64_t hash_seed;

static inline uint64_t hash_bytes(struct str bytes) {
    return XXH3_64bits_withSeed(bytes.ptr, bytes.len, hash_seed);
}

uint64_t random_u64(void);
/* The n-th of the numbers that follow from a random one. */
static inline uint64_t random_derive(uint64_t secret, uint64_t n) {
    return XXH3_64bits_withSeed(&n, sizeof n, secret);
}
static inline uint64_t random_scale(uint64_t random, uint64_t bound) {
    return (uint64_t)(((unsigned __int128)random * bound) >> 64);
}
/* Uniform in [0, bound), with a bias below bound / 2^64. */
static inline uint64_t random_below(uint64_t bound) { return random_scale(random_u64(), bound); }
/* For names that must differ from every other server's. Writes no NUL. */
void random_hex(char *digits, size_t count);
/* Makes hashes, and this thread's random numbers, repeatable. Only before anything is hashed. */
void hash_seed_for_test(uint64_t seed);
