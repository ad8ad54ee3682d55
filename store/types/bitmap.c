#include "store/types/bitmap.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

/* One AVX2 register. The compiler makes do with what another CPU has. */
typedef uint64_t lanes __attribute__((vector_size(32)));

/* A tile is what stays in registers while each source is folded into it. */
enum { TILE_LANES = 4, TILE = TILE_LANES * sizeof(lanes) };

enum { PREFETCH_AHEAD = 2048 }; /* Helps once the bytes outgrow the caches (bench/run: BITCOUNT). */

#define EACH_LANE(i) _Pragma("GCC unroll 4") for (size_t i = 0; i < TILE_LANES; i++)

static ALWAYS_INLINE lanes load_lanes(const char *at) {
    lanes loaded;
    memcpy(&loaded, at, sizeof loaded);
    return loaded;
}

/* The bytes that a field touches, as one big-endian number, of which the lowest `spare` bits follow it. */
struct window {
    size_t first_byte, end_byte;
    unsigned spare;
    unsigned __int128 bits, mask;
};

static struct window window_on(struct str map, uint64_t first, unsigned width) {
    struct window w = {first / 8, bitmap_bytes_for(first + width), (unsigned)(-(first + width) % 8)};
    for (size_t i = w.first_byte; i < w.end_byte; i++)
        w.bits = w.bits << 8 | (i < map.len ? (uint8_t)map.ptr[i] : 0);
    w.mask = (unsigned __int128)(UINT64_MAX >> (64 - width)) << w.spare;
    return w;
}

uint64_t bitmap_read(struct str map, uint64_t first, unsigned width) {
    struct window w = window_on(map, first, width);
    return (uint64_t)((w.bits & w.mask) >> w.spare);
}

void bitmap_write(char *bytes, uint64_t first, unsigned width, uint64_t value) {
    struct window w = window_on((struct str){bytes, bitmap_bytes_for(first + width)}, first, width);
    w.bits = (w.bits & ~w.mask) | ((unsigned __int128)value << w.spare & w.mask);
    for (size_t i = w.end_byte; i > w.first_byte; w.bits >>= 8) bytes[--i] = (char)w.bits;
}

static uint64_t count_bytes(const char *bytes, size_t len) {
    uint64_t total = 0, word;
    for (; len >= sizeof word; bytes += sizeof word, len -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        total += (uint64_t)__builtin_popcountll(word);
    }
    while (len) total += (uint64_t)__builtin_popcount((uint8_t)bytes[--len]);
    return total;
}

static bool baseline_only;
void bitmap_use_baseline_for_test(void) { baseline_only = true; }

#if defined(__AVX2__)
__attribute__((target("avx512f,avx512vpopcntdq"))) static uint64_t count_tiles_avx512(const char *bytes,
                                                                                      size_t len) {
    __m512i totals = _mm512_setzero_si512();
    for (size_t at = 0; at < len; at += sizeof totals) {
        PREFETCH(bytes + at + PREFETCH_AHEAD);
        totals = _mm512_add_epi64(totals, _mm512_popcnt_epi64(_mm512_loadu_si512(bytes + at)));
    }
    return (uint64_t)_mm512_reduce_add_epi64(totals);
}

/* Looks each half byte up in a register of sixteen counts. */
static uint64_t count_tiles_avx2(const char *bytes, size_t len) {
    const __m256i counts =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i low_half = _mm256_set1_epi8(0x0f);
    lanes totals = {0};
    for (const char *tile = bytes; tile < bytes + len; tile += TILE) {
        __m256i per_byte = _mm256_setzero_si256();
        for (size_t i = 0; i < TILE; i += sizeof(lanes)) {
            lanes bits = load_lanes(tile + i);
            per_byte = _mm256_add_epi8(per_byte, _mm256_shuffle_epi8(counts, (__m256i)bits & low_half));
            per_byte =
                _mm256_add_epi8(per_byte, _mm256_shuffle_epi8(counts, (__m256i)(bits >> 4) & low_half));
        }
        totals += (lanes)_mm256_sad_epu8(per_byte, _mm256_setzero_si256());
    }
    return totals[0] + totals[1] + totals[2] + totals[3];
}

static uint64_t count_tiles(const char *bytes, size_t len) {
    bool wide = !baseline_only && __builtin_cpu_supports("avx512vpopcntdq");
    return wide ? count_tiles_avx512(bytes, len) : count_tiles_avx2(bytes, len);
}
#else
static uint64_t count_tiles(const char *bytes, size_t len) { return count_bytes(bytes, len); }
#endif

uint64_t bitmap_count(const char *bytes, uint64_t first, uint64_t end) {
    if (first >= end) return 0;
    bytes += first / 8;
    size_t len = bitmap_bytes_for(end) - first / 8, tiled = len - len % TILE;
    int before = __builtin_popcount((uint8_t)bytes[0] >> (8 - first % 8));
    int after = __builtin_popcount((uint8_t)bytes[len - 1] & ((1U << -end % 8) - 1));
    return (tiled ? count_tiles(bytes, tiled) : 0) + count_bytes(bytes + tiled, len - tiled) -
           (uint64_t)(before + after);
}

/* The first of bytes [at, end) that is not `filler`, or `end`. */
static size_t skip_filler(const char *bytes, size_t at, size_t end, uint8_t filler) {
    uint64_t filler_word = filler * (UINT64_MAX / 0xff);
    for (; end - at >= TILE; at += TILE) {
        lanes other = {0};
        for (size_t i = 0; i < TILE; i += sizeof(lanes)) other |= load_lanes(bytes + at + i) ^ filler_word;
        if (other[0] | other[1] | other[2] | other[3]) break;
    }
    while (end - at >= sizeof filler_word && memcmp(bytes + at, &filler_word, sizeof filler_word) == 0)
        at += sizeof filler_word;
    while (at < end && (uint8_t)bytes[at] == filler) at++;
    return at;
}

uint64_t bitmap_find(const char *bytes, uint64_t first, uint64_t end, bool wanted) {
    if (first >= end) return end;
    uint8_t filler = wanted ? 0 : 0xff;
    size_t at = first / 8, end_byte = bitmap_bytes_for(end);
    uint32_t hits = ((uint8_t)bytes[at] ^ filler) & (0xffU >> first % 8);
    if (!hits) {
        at = skip_filler(bytes, at + 1, end_byte, filler);
        if (at == end_byte) return end;
        hits = (uint8_t)bytes[at] ^ filler;
    }
    return MIN(at * 8 + (uint64_t)__builtin_clz(hits << 24), end);
}

static NOINLINE const char *padded_tile(struct str source, size_t at, char *space) {
    static const char zeros[TILE];
    if (at >= source.len) return zeros;
    memset(space, 0, TILE);
    return memcpy(space, source.ptr + at, source.len - at);
}

static ALWAYS_INLINE const char *tile_at(struct str source, size_t at, char *space) {
    if (UNLIKELY(at + TILE > source.len)) return padded_tile(source, at, space);
    return source.ptr + at;
}

/* `op` is a constant here, so each operator gets a loop of its own with no dispatch in it. */
static ALWAYS_INLINE void combine_tile(enum bitmap_op op, char *out, size_t at, const struct str *sources,
                                       size_t count) {
    bool first_apart = op == BITMAP_DIFF || op == BITMAP_DIFF1 || op == BITMAP_ANDOR;
    char space[TILE];
    lanes folded[TILE_LANES], repeated[TILE_LANES];
    EACH_LANE (i) {
        repeated[i] = (lanes){0};
        folded[i] = op == BITMAP_AND ? ~repeated[i] : repeated[i];
    }
    for (size_t source = first_apart; source < count; source++) {
        const char *tile = tile_at(sources[source], at, space);
        for (size_t line = 0; line < TILE; line += CACHE_LINE) PREFETCH(tile + line + PREFETCH_AHEAD);
        EACH_LANE (i) {
            lanes bits = load_lanes(tile + i * sizeof bits);
            repeated[i] |= folded[i] & bits;
            folded[i] = op == BITMAP_AND   ? folded[i] & bits
                        : op == BITMAP_XOR ? folded[i] ^ bits
                                           : folded[i] | bits;
        }
    }
    const char *first = first_apart ? tile_at(sources[0], at, space) : NULL;
    EACH_LANE (i) {
        lanes result = folded[i];
        if (op == BITMAP_NOT || op == BITMAP_DIFF) result = ~result;
        if (op == BITMAP_ONE) result &= ~repeated[i];
        if (op == BITMAP_DIFF || op == BITMAP_ANDOR) result &= load_lanes(first + i * sizeof result);
        if (op == BITMAP_DIFF1) result &= ~load_lanes(first + i * sizeof result);
        memcpy(out + i * sizeof result, &result, sizeof result);
    }
}

static ALWAYS_INLINE void combine(enum bitmap_op op, char *out, size_t len, const struct str *sources,
                                  size_t count) {
    size_t at = 0;
    for (; at + TILE <= len; at += TILE) combine_tile(op, out + at, at, sources, count);
    if (at == len) return;
    char last[TILE];
    combine_tile(op, last, at, sources, count);
    memcpy(out + at, last, len - at);
}

void bitmap_combine(enum bitmap_op op, char *out, size_t len, const struct str *sources, size_t count) {
    switch (op) {
    case BITMAP_AND: return combine(BITMAP_AND, out, len, sources, count);
    case BITMAP_OR: return combine(BITMAP_OR, out, len, sources, count);
    case BITMAP_XOR: return combine(BITMAP_XOR, out, len, sources, count);
    case BITMAP_NOT: return combine(BITMAP_NOT, out, len, sources, count);
    case BITMAP_ONE: return combine(BITMAP_ONE, out, len, sources, count);
    case BITMAP_DIFF: return combine(BITMAP_DIFF, out, len, sources, count);
    case BITMAP_DIFF1: return combine(BITMAP_DIFF1, out, len, sources, count);
    case BITMAP_ANDOR: return combine(BITMAP_ANDOR, out, len, sources, count);
    }
}
