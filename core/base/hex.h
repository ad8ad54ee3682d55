#pragma once

#include <stddef.h>

/* Writes 2 * len lower-case digits, without a NUL. */
static inline void hex_encode(char *out, const unsigned char *bytes, size_t len) {
    for (size_t i = 0; i < 2 * len; i++) out[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
}
