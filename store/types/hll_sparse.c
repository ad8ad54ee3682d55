#include "store/types/hll_sparse.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

enum { RANK_MAX = 32, RANKED_RUN_MAX = 4, SHORT_ZERO_RUN_MAX = 64, SPLIT_LEN_MAX = 5 };

/* Returns the address after the code. An empty run has none. */
static uint8_t *put_run(uint8_t *at, unsigned rank, unsigned len) {
    if (len == 0) return at;
    if (rank) {
        *at++ = (uint8_t)(0x80 | (rank - 1) << 2 | (len - 1));
        return at;
    }
    if (len > SHORT_ZERO_RUN_MAX) *at++ = (uint8_t)(0x40 | (len - 1) >> 8);
    *at++ = (uint8_t)(len - 1);
    return at;
}

struct place {
    uint8_t *code, *previous; /* The first code is its own previous one. */
    unsigned first;           /* The register at which the code's run begins. */
};

#if defined(__AVX2__)
enum { VECTOR = 32 };

/* Which bytes are the second of a code. Within a stretch of bytes that look like the first of a
 * two-byte code, every other one is. A subtraction's borrow finds each stretch's parity at once. */
static uint64_t second_bytes(uint64_t look_first) {
    const uint64_t odd = 0xaaaaaaaaaaaaaaaa;
    uint64_t firsts_and_ends = (((look_first << 1) | odd) - look_first) ^ odd;
    return (firsts_and_ends & look_first) << 1;
}

static __m256i byte_per_bit(uint32_t bits) {
    const __m256i own_bit = _mm256_set1_epi64x((long long)0x8040201008040201);
    const __m256i own_byte =
        _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
    return _mm256_cmpeq_epi8(_mm256_shuffle_epi8(_mm256_set1_epi32((int)bits), own_byte) & own_bit, own_bit);
}

/* Passes whole vectors of codes whose runs end before the register (bench/run: PFADD on small sets). */
static void skip_vectors(struct place *place, const uint8_t *end, unsigned index) {
    const __m256i zero = _mm256_setzero_si256();
    while (end - place->code > VECTOR) {
        __m256i bytes = _mm256_loadu_si256((const void *)place->code);
        __m256i look_first = _mm256_cmpgt_epi8(bytes, _mm256_set1_epi8(0x3f));
        uint64_t seconds = second_bytes((uint32_t)_mm256_movemask_epi8(look_first));
        __m256i is_second = byte_per_bit((uint32_t)seconds),
                is_first = _mm256_andnot_si256(is_second, look_first);

        __m256i len_bits =
            _mm256_blendv_epi8(_mm256_set1_epi8(0x3f), _mm256_set1_epi8(0x03), bytes) | is_second;
        __m256i lens = bytes & len_bits;
        __m256i sums = _mm256_sad_epu8(_mm256_andnot_si256(is_first, lens), zero) +
                       (_mm256_sad_epu8(lens & is_first, zero) << 8);
        unsigned overhang = seconds >> VECTOR & 1; /* The last code ends just past the vector. */
        unsigned codes = VECTOR - (unsigned)__builtin_popcount((uint32_t)seconds);
        unsigned covered =
            (unsigned)(sums[0] + sums[1] + sums[2] + sums[3]) + codes + (overhang ? place->code[VECTOR] : 0);
        if (place->first + covered > index) return;
        place->first += covered;
        place->previous = place->code + VECTOR - 1 - (seconds >> (VECTOR - 1) & 1);
        place->code += VECTOR + overhang;
    }
}
#else
#define skip_vectors(place, end, index) ((void)0)
#endif

/* Moves on to the run that holds the register. False if the codes end first. */
static bool seek(struct place *place, const uint8_t *end, unsigned index, struct hll_run *run) {
    skip_vectors(place, end, index);
    while (place->code < end) {
        *run = hll_run_at(place->code, end);
        if (place->first + run->len > index) return place->code + run->code_len <= end;
        place->first += run->len;
        place->previous = place->code;
        place->code += run->code_len;
    }
    return false;
}

/* Joins neighbouring runs of one rank, and returns the new end. How far it looks shows in the bytes,
 * so it takes exactly as many steps as Redis does. */
static uint8_t *join_runs(uint8_t *at, uint8_t *end) {
    enum { STEPS = 5 };
    for (int step = 0; step < STEPS && at + 1 < end; step++) {
        struct hll_run run = hll_run_at(at, end), next = hll_run_at(at + 1, end);
        if (run.rank && run.rank == next.rank && run.len + next.len <= RANKED_RUN_MAX) {
            put_run(at, run.rank, run.len + next.len);
            memmove(at + 1, at + 2, (size_t)(--end - at - 1));
        } else {
            at += run.code_len;
        }
    }
    return end;
}

enum hll_sparse_outcome hll_sparse_add(uint8_t *codes, size_t *len, size_t spare, struct hll_sample sample) {
    if (sample.rank > RANK_MAX) return HLL_SPARSE_OUTGROWN;
    uint8_t *end = codes + *len;
    struct place place = {codes, codes, 0};
    struct hll_run run;
    if (!seek(&place, end, sample.index, &run)) return HLL_SPARSE_DAMAGED;
    if (run.rank >= sample.rank) return HLL_SPARSE_UNCHANGED;

    unsigned before = sample.index - place.first;
    uint8_t split[SPLIT_LEN_MAX], *split_end = put_run(split, run.rank, before);
    split_end = put_run(split_end, sample.rank, 1);
    split_end = put_run(split_end, run.rank, run.len - before - 1);
    size_t split_len = (size_t)(split_end - split), tail_len = (size_t)(end - place.code) - run.code_len;
    if (split_len > run.code_len + spare) return HLL_SPARSE_OUTGROWN;

    if (split_len != run.code_len) memmove(place.code + split_len, place.code + run.code_len, tail_len);
    memcpy(place.code, split, split_len);
    *len = (size_t)(join_runs(place.previous, place.code + split_len + tail_len) - codes);
    return HLL_SPARSE_CHANGED;
}

/* What one byte adds to the runs. Reading bytes rather than codes, no load waits for the one before
 * and no branch depends on the kind of code (bench/run: PFCOUNT of sparse keys). */
static struct byte_meaning {
    uint16_t registers;
    uint8_t rank, extra_ranked; /* The second counts the registers of that rank after the first. */
} meanings[2][256];             /* By whether it is the second of a code, then by its value. */

AT_START(tabulate_meanings) {
    for (unsigned byte = 0; byte < ARRAY_LEN(meanings[0]); byte++) {
        const uint8_t code = (uint8_t)byte;
        struct hll_run run = hll_run_at(&code, &code + 1);
        meanings[0][byte] = (struct byte_meaning){(uint16_t)(run.len - (run.code_len == 2)),
                                                  (uint8_t)run.rank, (uint8_t)(run.rank ? run.len - 1 : 0)};
        meanings[1][byte] = (struct byte_meaning){.registers = (uint16_t)(byte + 1)};
    }
}

/* Fills whichever of the two is not NULL. */
static ALWAYS_INLINE bool decode(struct str codes, struct hll_registers *registers, uint32_t *histogram) {
    size_t first = 0, is_second = 0;
    for (size_t at = 0; at < codes.len; at++) {
        uint8_t byte = (uint8_t)codes.ptr[at];
        struct byte_meaning meaning = meanings[is_second][byte];
        is_second = (byte >> 6 == 1) & ~is_second;
        size_t last = first + meaning.extra_ranked;
        if (last >= HLL_REGISTERS) return false;
        if (histogram) histogram[meaning.rank] += meaning.registers;
        if (registers) registers->ranks[first] = MAX(registers->ranks[first], meaning.rank);
        for (size_t i = first + 1; registers && UNLIKELY(i <= last); i++)
            registers->ranks[i] = MAX(registers->ranks[i], meaning.rank);
        first += meaning.registers;
    }
    return first == HLL_REGISTERS && !is_second;
}

bool hll_sparse_merge_into(struct hll_registers *registers, struct str codes) {
    return decode(codes, registers, NULL);
}
bool hll_sparse_tally(uint32_t histogram[HLL_RANKS], struct str codes) {
    return decode(codes, NULL, histogram);
}
