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

static void merge_vectors(struct hll_registers *registers, const uint8_t *packed) {
    const __m256i group_per_word =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1));
    const uint8_t *ahead = packed, *end = packed + group_offset(HLL_REGISTERS);
    for (size_t i = 0; i < VECTORISED_REGISTERS; i += VECTOR, packed += 2 * HALF_BYTES) {
        /* Outruns the hardware's prefetch, which starts too slowly for 12 KB (bench/run: PFMERGE). */
        if (end - ahead > CACHE_LINE) _mm_prefetch((const char *)(ahead += CACHE_LINE), _MM_HINT_T1);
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
    for (size_t i = 0; i < VECTORISED_REGISTERS; i += VECTOR, packed += 2 * HALF_BYTES) {
        __m256i ranks = _mm256_load_si256((const void *)(registers->ranks + i));
        __m256i pairs = _mm256_maddubs_epi16(ranks, _mm256_set1_epi16(1 | HLL_RANKS << 8));
        __m256i groups = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 | HLL_RANKS * HLL_RANKS << 16));
        __m256i halves = _mm256_shuffle_epi8(groups, close_gaps);
        _mm_storeu_si128((void *)packed, _mm256_castsi256_si128(halves));
        _mm_storeu_si128((void *)(packed + HALF_BYTES), _mm256_extracti128_si256(halves, 1));
    }
}

/* Nearly all ranks lie within a few of the lowest. Those are counted by comparing whole vectors, and
 * only the rare higher ones singly (bench/run: PFCOUNT). */
void hll_tally_registers(uint32_t histogram[HLL_RANKS], const struct hll_registers *registers) {
    enum { COMMON_RANKS = 10, BLOCK = 128 * VECTOR }; /* A byte can count a block's vectors. */
    uint8_t lowest = RANK_MASK;
    for (size_t i = 0; i < HLL_REGISTERS; i++) lowest = MIN(lowest, registers->ranks[i]);
    lowest = MIN(lowest, HLL_RANKS - COMMON_RANKS);

    for (const uint8_t *block = registers->ranks; block < registers->ranks + HLL_REGISTERS; block += BLOCK) {
        __m256i counts[COMMON_RANKS] = {0};
        for (const uint8_t *at = block; at < block + BLOCK; at += VECTOR) {
            __m256i excess =
                _mm256_sub_epi8(_mm256_load_si256((const void *)at), _mm256_set1_epi8((char)lowest));
#pragma GCC unroll 16
            for (int k = 0; k < COMMON_RANKS; k++)
                counts[k] = _mm256_sub_epi8(counts[k], _mm256_cmpeq_epi8(excess, _mm256_set1_epi8((char)k)));
            uint32_t rare =
                (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(excess, _mm256_set1_epi8(COMMON_RANKS - 1)));
            for (; rare; rare &= rare - 1) histogram[at[__builtin_ctz(rare)]]++;
        }
        for (int k = 0; k < COMMON_RANKS; k++) {
            __m256i sums = _mm256_sad_epu8(counts[k], _mm256_setzero_si256());
            histogram[lowest + k] += (uint32_t)(sums[0] + sums[1] + sums[2] + sums[3]);
        }
    }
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

void hll_tally_registers(uint32_t histogram[HLL_RANKS], const struct hll_registers *registers) {
    for (size_t i = 0; i < HLL_REGISTERS; i++) histogram[registers->ranks[i]]++;
}

uint64_t hll_differing_ranks(const uint8_t ranks[HLL_STRETCH], const uint8_t others[HLL_STRETCH]) {
    uint64_t differing = 0;
    for (size_t i = 0; i < HLL_STRETCH; i++) differing |= (uint64_t)(ranks[i] != others[i]) << i;
    return differing;
}
#endif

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
