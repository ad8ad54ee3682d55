#pragma once

#include <openssl/sha.h>

#include "core/base/hex.h"
#include "core/base/str.h"

enum { SHA1_HEX_LEN = 2 * SHA_DIGEST_LENGTH };

static inline void sha1_hex(struct str bytes, char hex[SHA1_HEX_LEN]) {
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)bytes.ptr, bytes.len, digest);
    hex_encode(hex, digest, sizeof digest);
}
