/* The protocol's checksum is CRC-16/XMODEM, which ISA-L lacks. It is taken a word at a time
 * (bench/run: cluster). */
#include "store/keyspace/slot.h"

#include <endian.h>

enum { POLYNOMIAL = 0x1021, WORD = sizeof(uint64_t) };

/* [n][byte]: the checksum of that byte and n zeros. */
static uint16_t checksums[WORD][256];

AT_START(fill_checksums) {
    for (unsigned byte = 0; byte < 256; byte++) {
        unsigned crc = byte << 8;
        for (int bit = 1; bit <= WORD * 8; bit++) {
            crc = crc << 1 ^ (crc & 0x8000 ? POLYNOMIAL : 0);
            if (bit % 8 == 0) checksums[bit / 8 - 1][byte] = (uint16_t)crc;
        }
    }
}

static ALWAYS_INLINE uint64_t word_at(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, WORD);
    return le64toh(word);
}

static ALWAYS_INLINE uint16_t add_word(uint16_t crc, uint64_t word) {
    word ^= __builtin_bswap16(crc);
    return checksums[7][word & 0xff] ^ checksums[6][word >> 8 & 0xff] ^ checksums[5][word >> 16 & 0xff] ^
           checksums[4][word >> 24 & 0xff] ^ checksums[3][word >> 32 & 0xff] ^
           checksums[2][word >> 40 & 0xff] ^ checksums[1][word >> 48 & 0xff] ^ checksums[0][word >> 56];
}

/* Leading zeros do not change the checksum, so the odd bytes go first, padded to a word. */
static ALWAYS_INLINE uint16_t checksum(struct str key, size_t first, size_t end) {
    size_t odd = (end - first - 1) % WORD + 1;
    uint64_t word = 0;
    if (LIKELY(first + WORD <= key.len))
        word = word_at(key.ptr + first) << (WORD - odd) * 8;
    else
        for (size_t at = first; at < end; at++) word = word >> 8 | (uint64_t)(uint8_t)key.ptr[at] << 56;
    uint16_t crc = add_word(0, word);
    for (size_t at = first + odd; at < end; at += WORD) crc = add_word(crc, word_at(key.ptr + at));
    return crc;
}

/* The lowest bit that is set lies in the first byte that matches. */
static ALWAYS_INLINE uint64_t matches_in(uint64_t word, char byte) {
    const uint64_t ones = UINT64_MAX / 0xff;
    word ^= ones * (uint8_t)byte;
    return (word - ones) & ~word & ones << 7;
}

/* As memchr(), which costs more to call than this does to run. key.len if there is none. */
static ALWAYS_INLINE size_t find(struct str key, size_t at, char byte) {
    if (UNLIKELY(key.len < WORD)) {
        while (at < key.len && key.ptr[at] != byte) at++;
        return at;
    }
    for (; at < key.len; at += WORD) {
        size_t from = MIN(at, key.len - WORD);
        uint64_t matches = matches_in(word_at(key.ptr + from) >> (at - from) * 8, byte);
        if (matches) return at + (size_t)__builtin_ctzll(matches) / 8;
    }
    return key.len;
}

struct key_place key_place(struct str key) {
    size_t open = find(key, 0, '{'), close = find(key, open + 1, '}');
    if (close >= key.len || close == open + 1)
        return (struct key_place){checksum(key, 0, key.len) % SLOT_COUNT};
    return (struct key_place){checksum(key, open + 1, close) % SLOT_COUNT, close + 1};
}

int slot_set_count(const struct slot_set *set) {
    int count = 0;
    for (size_t at = 0; at < sizeof set->bits; at += WORD)
        count += __builtin_popcountll(word_at((const char *)set->bits + at));
    return count;
}
