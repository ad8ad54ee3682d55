#include "core/base/hash.h"

#include <stdlib.h>

uint64_t hash_seed;

static _Thread_local struct { uint64_t secret, drawn; } stream;

AT_START(seed_hashes) { arc4random_buf(&hash_seed, sizeof hash_seed); }

uint64_t random_u64(void) {
    if (UNLIKELY(stream.drawn++ == 0)) arc4random_buf(&stream.secret, sizeof stream.secret);
    return random_derive(stream.secret, stream.drawn);
}

void hash_seed_for_test(uint64_t seed) {
    hash_seed = stream.secret = seed;
    stream.drawn = 1;
}

void random_hex(char *digits, size_t count) {
    arc4random_buf(digits, count);
    for (size_t i = 0; i < count; i++) digits[i] = "0123456789abcdef"[digits[i] & 15];
}
