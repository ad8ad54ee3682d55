#include "store/types/hll.h"

#include <endian.h>
#include <math.h>

#include "store/types/hll_dense.h"
#include "store/types/hll_sparse.h"

enum { ENCODING_AT = 4, COUNT_AT = 8, STALE_AT = 15, STALE_BIT = 0x80 };
enum { ENCODING_DENSE, ENCODING_SPARSE };
enum { RANK_BITS = 64 - HLL_INDEX_BITS };

static struct str body_of(struct str sketch) {
    return (struct str){sketch.ptr + HLL_HEADER_LEN, sketch.len - HLL_HEADER_LEN};
}
static uint8_t *body_to_change(struct hll *hll) { return (uint8_t *)hll->bytes + HLL_HEADER_LEN; }
static void mark_stale(struct hll *hll) { ((uint8_t *)hll->bytes)[STALE_AT] |= STALE_BIT; }

/* Sparse and stale, with one run of zeros. */
struct str hll_empty(void) {
    return STR("HYLL\1\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff");
}

bool hll_is_dense(struct str sketch) { return sketch.ptr[ENCODING_AT] == ENCODING_DENSE; }

bool hll_is_sketch(struct str text) {
    if (text.len < HLL_HEADER_LEN || memcmp(text.ptr, "HYLL", ENCODING_AT) != 0) return false;
    return hll_is_dense(text) ? text.len == HLL_DENSE_LEN : text.ptr[ENCODING_AT] == ENCODING_SPARSE;
}

/* The codes that replace a run never take more bytes than it has registers. */
size_t hll_room_for(struct str sketch) { return sketch.len + HLL_REGISTERS; }

/* MurmurHash64A with Redis's seed, which is part of the format. */
static uint64_t element_hash(struct str element) {
    const uint64_t multiplier = 0xc6a4a7935bd1e995, seed = 0xadc83b19;
    const unsigned shift = 47;
    uint64_t hash = seed ^ element.len * multiplier, word;
    for (; element.len >= sizeof word; element.ptr += sizeof word, element.len -= sizeof word) {
        memcpy(&word, element.ptr, sizeof word);
        word = le64toh(word) * multiplier;
        hash = (hash ^ (word ^ word >> shift) * multiplier) * multiplier;
    }
    for (size_t i = 0; i < element.len; i++) hash ^= (uint64_t)(uint8_t)element.ptr[i] << 8 * i;
    if (element.len) hash *= multiplier;
    hash = (hash ^ hash >> shift) * multiplier;
    return hash ^ hash >> shift;
}

struct hll_sample hll_sample_of(struct str element) {
    uint64_t hash = element_hash(element);
    int zeros = __builtin_ctzll(hash >> HLL_INDEX_BITS | 1ULL << RANK_BITS);
    return (struct hll_sample){(uint16_t)(hash % HLL_REGISTERS), (uint8_t)(zeros + 1)};
}

bool hll_merge_into(struct hll_registers *registers, struct str sketch) {
    if (!hll_is_dense(sketch)) return hll_sparse_merge_into(registers, body_of(sketch));
    hll_dense_merge_into(registers, (const uint8_t *)body_of(sketch).ptr);
    return true;
}

static void store_dense(struct hll *hll, const struct hll_registers *registers) {
    hll->bytes[ENCODING_AT] = ENCODING_DENSE;
    hll->len = HLL_DENSE_LEN;
    hll_dense_pack(body_to_change(hll), registers);
}

NOINLINE enum hll_outcome hll_make_dense(struct hll *hll) {
    if (hll_is_dense(hll_str(hll))) return HLL_UNCHANGED;
    struct hll_registers registers = {0};
    if (!hll_merge_into(&registers, hll_str(hll))) return HLL_DAMAGED;
    store_dense(hll, &registers);
    return HLL_CHANGED;
}

static enum hll_sparse_outcome add_to_sparse(struct hll *hll, struct hll_sample sample) {
    size_t len = hll->len - HLL_HEADER_LEN, spare = hll->sparse_len_max - MIN(hll->len, hll->sparse_len_max);
    enum hll_sparse_outcome outcome = hll_sparse_add(body_to_change(hll), &len, spare, sample);
    hll->len = HLL_HEADER_LEN + len;
    return outcome;
}

enum hll_outcome hll_add(struct hll *hll, struct hll_sample sample) {
    if (!hll_is_dense(hll_str(hll))) {
        switch (add_to_sparse(hll, sample)) {
        case HLL_SPARSE_UNCHANGED: return HLL_UNCHANGED;
        case HLL_SPARSE_CHANGED: mark_stale(hll); return HLL_CHANGED;
        case HLL_SPARSE_DAMAGED: return HLL_DAMAGED;
        case HLL_SPARSE_OUTGROWN:
            if (hll_make_dense(hll) == HLL_DAMAGED) return HLL_DAMAGED;
        }
    }
    if (!hll_dense_add(body_to_change(hll), sample)) return HLL_UNCHANGED;
    mark_stale(hll);
    return HLL_CHANGED;
}

/* False if the sketch outgrows its form. Its bytes, and the point at which it does, depend on the order of
 * the changes. This is Redis's. */
static NOINLINE bool raise_sparse(struct hll *hll, const struct hll_registers *registers) {
    struct hll_registers own = {0};
    hll_merge_into(&own, hll_str(hll));
    for (unsigned first = 0; first < HLL_REGISTERS; first += HLL_STRETCH) {
        uint64_t raised = hll_differing_ranks(registers->ranks + first, own.ranks + first);
        for (; raised; raised &= raised - 1) {
            uint16_t index = (uint16_t)(first + (unsigned)__builtin_ctzll(raised));
            if (add_to_sparse(hll, (struct hll_sample){index, registers->ranks[index]}) ==
                HLL_SPARSE_OUTGROWN)
                return false;
        }
    }
    return true;
}

void hll_raise_to(struct hll *hll, const struct hll_registers *registers) {
    mark_stale(hll);
    if (hll_is_dense(hll_str(hll)) || !raise_sparse(hll, registers)) store_dense(hll, registers);
}

/* The estimator and its two series are from Otmar Ertl, "New cardinality estimation algorithms for
 * HyperLogLog sketches". This one corrects for the share of registers that are still zero... */
static double sigma(double share) {
    if (share == 1) return INFINITY;
    double sum = share, before, weight = 1;
    do {
        before = sum;
        share *= share;
        sum += share * weight;
        weight *= 2;
    } while (sum != before);
    return sum;
}

/* ...and this one, given the share that is not, for those that are saturated. */
static double tau(double share) {
    if (share == 0 || share == 1) return 0;
    double sum = 1 - share, before, weight = 1;
    do {
        before = sum;
        share = sqrt(share);
        weight /= 2;
        sum -= (1 - share) * (1 - share) * weight;
    } while (sum != before);
    return sum / 3;
}

static uint64_t estimate(const uint32_t histogram[HLL_RANKS]) {
    const double m = HLL_REGISTERS, alpha = 0.5 / M_LN2;
    double sum = m * tau(1 - histogram[RANK_BITS + 1] / m);
    for (int rank = RANK_BITS; rank > 0; rank--) sum = (sum + histogram[rank]) / 2;
    sum += m * sigma(histogram[0] / m);
    /* Only forged registers reach the cap. */
    double count = round(alpha * m * m / sum);
    return count < 0x1p63 ? (uint64_t)count : INT64_MAX;
}

uint64_t hll_count_registers(const struct hll_registers *registers) {
    uint32_t histogram[HLL_RANKS] = {0};
    hll_tally_registers(histogram, registers);
    return estimate(histogram);
}

bool hll_count(struct str sketch, uint64_t *count) {
    if (hll_is_dense(sketch)) {
        struct hll_registers registers = {0};
        hll_merge_into(&registers, sketch);
        *count = hll_count_registers(&registers);
        return true;
    }
    uint32_t histogram[HLL_RANKS] = {0};
    if (!hll_sparse_tally(histogram, body_of(sketch))) return false;
    *count = estimate(histogram);
    return true;
}

bool hll_cached_count(struct str sketch, uint64_t *count) {
    memcpy(count, sketch.ptr + COUNT_AT, sizeof *count);
    *count = le64toh(*count);
    return !((uint8_t)sketch.ptr[STALE_AT] & STALE_BIT);
}

void hll_cache_count(char *sketch, uint64_t count) {
    count = htole64(count);
    memcpy(sketch + COUNT_AT, &count, sizeof count);
}
