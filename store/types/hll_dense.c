#include "store/types/hll_dense.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

enum { GROUP_REGISTERS = 4, GROUP_BYTES = 3, RANK_MASK = HLL_RANKS - 1 };

static size_t group_offset(size_t index) { return index / GROUP_REGISTERS * GROUP_BYTES; }
static unsigned shift_in_group(size_t index) { return index % GROUP_REGISTERS * HLL_REGISTER_BITS; }
static uint32_t load_group(const uint8_t *at) { return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16; }

static void store_group(uint8_t *at, uint32_t group) {
    for (int i = 0; i < GROUP_BYTES; i++) at[i] = (uint8_t)(group >> 8 * i);
}

static uint8_t rank_at(const uint8_t *packed, size_t index) {
    return load_group(packed + group_offset(index)) >> shift_in_group(index) & RANK_MASK;
}

bool hll_dense_add(uint8_t *packed, struct hll_sample sample) {
    uint8_t old = rank_at(packed, sample.index), *group = packed + group_offset(sample.index);
    if (sample.rank <= old) return false;
    store_group(group, load_group(group) + ((uint32_t)(sample.rank - old) << shift_in_group(sample.index)));
    return true;
}

#if defined(__AVX2__)
/* A vector's registers are read or written as two 16-byte halves, of which 12 bytes count. The last
 * vector would reach past the end, so plain code takes it. */
enum { VECTOR = 32, HALF_BYTES = 12, VECTORISED_REGISTERS = HLL_REGISTERS - VECTOR };

/* Outruns the hardware's prefetch, which starts too slowly for 12 KB (bench/run: PFMERGE). */
static inline void prefetch_next(const uint8_t **ahead, const uint8_t *end) {
    if (end - *ahead > CACHE_LINE) _mm_prefetch((const char *)(*ahead += CACHE_LINE), _MM_HINT_T1);
}

#define WIDE __attribute__((target("avx512bw,avx512vbmi")))

/* A wide vector reaches a quarter beyond its own bytes, so the last is left out. */
enum { WIDE_VECTOR = 64, WIDE_REGISTERS = HLL_REGISTERS - WIDE_VECTOR };

static bool has_wide_vectors(void) { return __builtin_cpu_supports("avx512vbmi"); }

/* Both return how many registers they have done. */
WIDE static size_t merge_wide(struct hll_registers *registers, const uint8_t *packed) {
    const __m512i six_bytes_per_word = _mm512_add_epi8(
        _mm512_set1_epi64(0x0706050403020100), _mm512_mullox_epi64(_mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7),
                                                                   _mm512_set1_epi64(0x0606060606060606)));
    const __m512i first_bits = _mm512_set1_epi64(0x2a241e18120c0600);
    const uint8_t *ahead = packed, *end = packed + group_offset(HLL_REGISTERS);
    for (size_t i = 0; i < WIDE_REGISTERS; i += WIDE_VECTOR) {
        prefetch_next(&ahead, end);
        prefetch_next(&ahead, end);
        __m512i words =
            _mm512_permutexvar_epi8(six_bytes_per_word, _mm512_loadu_si512(packed + group_offset(i)));
        __m512i ranks = _mm512_multishift_epi64_epi8(first_bits, words) & _mm512_set1_epi8(RANK_MASK);
        __m512i *merged = (void *)(registers->ranks + i);
        *merged = _mm512_max_epu8(*merged, ranks);
    }
    return WIDE_REGISTERS;
}

WIDE static size_t pack_wide(uint8_t *packed, const struct hll_registers *registers) {
    _Alignas(WIDE_VECTOR) uint8_t close_gaps[WIDE_VECTOR];
    for (size_t i = 0; i < WIDE_VECTOR; i++) close_gaps[i] = (uint8_t)(i + i / GROUP_BYTES);
    for (size_t i = 0; i < WIDE_REGISTERS; i += WIDE_VECTOR) {
        __m512i pairs = _mm512_maddubs_epi16(_mm512_load_si512(registers->ranks + i),
                                             _mm512_set1_epi16(1 | HLL_RANKS << 8));
        __m512i groups = _mm512_madd_epi16(pairs, _mm512_set1_epi32(1 | HLL_RANKS * HLL_RANKS << 16));
        _mm512_storeu_si512(packed + group_offset(i),
                            _mm512_permutexvar_epi8(_mm512_load_si512(close_gaps), groups));
    }
    return WIDE_REGISTERS;
}

static void merge_vectors(struct hll_registers *registers, const uint8_t *packed) {
    const __m256i group_per_word =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1));
    size_t done = has_wide_vectors() ? merge_wide(registers, packed) : 0;
    const uint8_t *end = packed + group_offset(HLL_REGISTERS), *ahead = packed += group_offset(done);
    for (size_t i = done; i < VECTORISED_REGISTERS; i += VECTOR, packed += 2 * HALF_BYTES) {
        prefetch_next(&ahead, end);
        __m256i halves = _mm256_loadu2_m128i((const void *)(packed + HALF_BYTES), (const void *)packed);
        __m256i groups = _mm256_shuffle_epi8(halves, group_per_word);
        __m256i pairs =
            _mm256_blend_epi16(groups, _mm256_slli_epi32(groups, 16 - 2 * HLL_REGISTER_BITS), 0xaa);
        __m256i ranks = (pairs & _mm256_set1_epi16(RANK_MASK)) |
                        (_mm256_slli_epi16(pairs, 8 - HLL_REGISTER_BITS) & _mm256_set1_epi16(RANK_MASK << 8));
        __m256i *merged = (void *)(registers->ranks + i);
        *merged = _mm256_max_epu8(*merged, ranks);
    }
}

static void pack_vectors(uint8_t *packed, const struct hll_registers *registers) {
    const __m256i close_gaps =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
    size_t done = has_wide_vectors() ? pack_wide(packed, registers) : 0;
    packed += group_offset(done);
    for (size_t i = done; i < VECTORISED_REGISTERS; i += VECTOR, packed += 2 * HALF_BYTES) {
        __m256i ranks = _mm256_load_si256((const void *)(registers->ranks + i));
        __m256i pairs = _mm256_maddubs_epi16(ranks, _mm256_set1_epi16(1 | HLL_RANKS << 8));
        __m256i groups = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 | HLL_RANKS * HLL_RANKS << 16));
        __m256i halves = _mm256_shuffle_epi8(groups, close_gaps);
        _mm_storeu_si128((void *)packed, _mm256_castsi256_si128(halves));
        _mm_storeu_si128((void *)(packed + HALF_BYTES), _mm256_extracti128_si256(halves, 1));
    }
}

static uint32_t sum_of_words(__m256i words) { return (uint32_t)(words[0] + words[1] + words[2] + words[3]); }

/* Nearly all ranks lie within 16 of the lowest. Those are looked up as weights in two bands of eight, and
 * only the rare higher ones are counted singly (bench/run: PFCOUNT). False, with nothing done, if a rank is
 * so high that a double would round the sum: the estimate then depends on the order of its terms. */
static bool tally_vectors(uint32_t histogram[HLL_RANKS], const struct hll_registers *registers) {
    enum { BAND = 8, EXACT_RANK_MAX = 38, BLOCK = 128 * VECTOR }; /* A byte can count a block's vectors. */
    const __m256i *first = (const void *)registers->ranks, *end = first + HLL_REGISTERS / VECTOR;
    __m256i lows = *first, highs = *first;
    for (const __m256i *at = first; at < end; at += 4) {
        lows = _mm256_min_epu8(lows,
                               _mm256_min_epu8(_mm256_min_epu8(at[0], at[1]), _mm256_min_epu8(at[2], at[3])));
        highs = _mm256_max_epu8(
            highs, _mm256_max_epu8(_mm256_max_epu8(at[0], at[1]), _mm256_max_epu8(at[2], at[3])));
    }
    uint8_t lowest = RANK_MASK, highest = 0;
    for (size_t i = 0; i < VECTOR; i++) {
        lowest = MIN(lowest, ((const uint8_t *)&lows)[i]);
        highest = MAX(highest, ((const uint8_t *)&highs)[i]);
    }
    if (MAX(highest, lowest + 2 * BAND) > EXACT_RANK_MAX) return false;

    const __m256i zero = _mm256_setzero_si256();
    const __m256i near_weights = _mm256_setr_epi64x(0x0102040810204080, 0, 0x0102040810204080, 0);
    const __m256i far_weights = _mm256_bslli_epi128(near_weights, BAND);
    __m256i lowests = zero, near = zero, far = zero;
    for (const __m256i *block = first; block < end; block += BLOCK / VECTOR) {
        __m256i counts = zero;
        for (const __m256i *at = block; at < block + BLOCK / VECTOR; at++) {
            __m256i above = _mm256_sub_epi8(*at, _mm256_set1_epi8((char)(lowest + 1)));
            __m256i is_rare = _mm256_cmpgt_epi8(above, _mm256_set1_epi8(2 * BAND - 1));
            __m256i index = above | is_rare; /* A negative one finds zero. */
            counts = _mm256_sub_epi8(counts, _mm256_cmpgt_epi8(zero, above));
            near += _mm256_sad_epu8(_mm256_shuffle_epi8(near_weights, index), zero);
            far += _mm256_sad_epu8(_mm256_shuffle_epi8(far_weights, index), zero);
            for (uint32_t rare = (uint32_t)_mm256_movemask_epi8(is_rare); UNLIKELY(rare); rare &= rare - 1)
                histogram[((const uint8_t *)at)[__builtin_ctz(rare)]]++;
        }
        lowests += _mm256_sad_epu8(counts, zero);
    }
    histogram[lowest] += sum_of_words(lowests);
    histogram[lowest + BAND] += sum_of_words(near);
    histogram[lowest + 2 * BAND] += sum_of_words(far);
    return true;
}

uint64_t hll_differing_ranks(const uint8_t ranks[HLL_STRETCH], const uint8_t others[HLL_STRETCH]) {
    const __m256i *a = (const void *)ranks, *b = (const void *)others;
    return ~((uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(a[0], b[0])) |
             (uint64_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(a[1], b[1])) << VECTOR);
}
#else
enum { VECTORISED_REGISTERS = 0 };
#define merge_vectors(registers, packed) ((void)0)
#define pack_vectors(packed, registers) ((void)0)
#define tally_vectors(histogram, registers) false

uint64_t hll_differing_ranks(const uint8_t ranks[HLL_STRETCH], const uint8_t others[HLL_STRETCH]) {
    uint64_t differing = 0;
    for (size_t i = 0; i < HLL_STRETCH; i++) differing |= (uint64_t)(ranks[i] != others[i]) << i;
    return differing;
}
#endif

void hll_tally_registers(uint32_t histogram[HLL_RANKS], const struct hll_registers *registers) {
    if (tally_vectors(histogram, registers)) return;
    for (size_t i = 0; i < HLL_REGISTERS; i++) histogram[registers->ranks[i]]++;
}

void hll_dense_merge_into(struct hll_registers *registers, const uint8_t *packed) {
    merge_vectors(registers, packed);
    for (size_t i = VECTORISED_REGISTERS; i < HLL_REGISTERS; i++) {
        uint8_t rank = rank_at(packed, i);
        registers->ranks[i] = MAX(registers->ranks[i], rank);
    }
}

void hll_dense_pack(uint8_t *packed, const struct hll_registers *registers) {
    pack_vectors(packed, registers);
    for (size_t first = VECTORISED_REGISTERS; first < HLL_REGISTERS; first += GROUP_REGISTERS) {
        uint32_t group = 0;
        for (size_t i = first; i < first + GROUP_REGISTERS; i++)
            group |= (uint32_t)registers->ranks[i] << shift_in_group(i);
        store_group(packed + group_offset(first), group);
    }
}
