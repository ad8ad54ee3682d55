/* The protocol's checksum is CRC-16/XMODEM, which ISA-L lacks. It is taken a word at a time, in the same pass
 * that looks for a hash tag (bench/run: cluster). */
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

static ALWAYS_INLINE bool has_brace(uint64_t word) {
    const uint64_t ones = UINT64_MAX / 0xff;
    word ^= ones * '{';
    return (word - ones) & ~word & ones << 7;
}

/* Leading zeros do not change the checksum, so the odd bytes go first, padded to a word. */
static ALWAYS_INLINE uint16_t checksum(struct str text, bool *brace) {
    size_t odd = (text.len - 1) % WORD + 1;
    uint64_t word = 0;
    if (LIKELY(text.len >= WORD))
        word = word_at(text.ptr) << (WORD - odd) * 8;
    else
        for (size_t i = 0; i < text.len; i++) word = word >> 8 | (uint64_t)(uint8_t)text.ptr[i] << 56;
    uint16_t crc = add_word(0, word);
    *brace = has_brace(word);
    for (size_t at = odd; at < text.len; at += WORD) {
        word = word_at(text.ptr + at);
        crc = add_word(crc, word);
        *brace |= has_brace(word);
    }
    return crc;
}

static NOINLINE uint16_t checksum_of_tag(struct str key, uint16_t of_whole_key) {
    const char *tag = (const char *)memchr(key.ptr, '{', key.len) + 1;
    const char *end = memchr(tag, '}', (size_t)(key.ptr + key.len - tag));
    bool brace;
    return end && end != tag ? checksum((struct str){tag, (size_t)(end - tag)}, &brace) : of_whole_key;
}

int key_slot(struct str key) {
    bool brace;
    uint16_t crc = checksum(key, &brace);
    return (brace ? checksum_of_tag(key, crc) : crc) % SLOT_COUNT;
}

int slot_set_count(const struct slot_set *set) {
    int count = 0;
    for (size_t at = 0; at < sizeof set->bits; at += WORD)
        count += __builtin_popcountll(word_at((const char *)set->bits + at));
    return count;
}
