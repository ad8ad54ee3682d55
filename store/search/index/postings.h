/* Where one word or tag occurs in a segment: four bytes an occurrence, in order.
 *
 *     document: 16 bits | text field: 6 | position: 10
 *
 * A position that needs more bits is preceded by a posting with the high ones, in the field POSTING_HIGH. The
 * fixed width costs about what deltas, counts and lengths would, and lets a search leap without decoding. */
#pragma once

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "store/search/index/docset.h"

enum {
    POSTING_HIGH = 63,
    POSTING_POSITION_BITS = 10,
    POSITION_BITS = 2 * POSTING_POSITION_BITS,
    POSTINGS_WINDOW = 16,                    /* So many are compared at once. */
    POSITION_MAX = (1 << POSITION_BITS) - 1, /* Later words all have this one. */
};

/* A mask of text fields. Tags are in field 0. */
#define ANY_FIELD (UINT64_MAX >> 1)

struct postings {
    const uint32_t *items;
    uint32_t count, doc_count; /* Deleted documents are in both. */
};

static inline uint32_t posting_of(uint32_t doc, uint32_t field, uint32_t position) {
    return doc << 16 | field << POSTING_POSITION_BITS | (position & ((1U << POSTING_POSITION_BITS) - 1));
}

static inline uint32_t posting_doc(uint32_t posting) { return posting >> 16; }
static inline uint32_t posting_field(uint32_t posting) { return posting >> POSTING_POSITION_BITS & 63; }
static inline bool posting_is_in(uint32_t posting, uint64_t fields) {
    return fields >> posting_field(posting) & 1;
}

/* The field above the position, so that places in different fields are far apart. */
static inline uint32_t postings_place(const struct postings *list, uint32_t at) {
    uint32_t low_bits = (1U << POSTING_POSITION_BITS) - 1, posting = list->items[at];
    uint32_t before = list->items[at - (at > 0)];
    uint32_t high = (before & low_bits) * (posting_field(before) == POSTING_HIGH);
    return posting_field(posting) << POSITION_BITS | high << POSTING_POSITION_BITS | (posting & low_bits);
}

/* The first index from `at` whose item is at least `least`, or `count`: in doubling strides, then halving. */
#define GALLOP(at, count, least, item_at)                                                                    \
    __extension__({                                                                                          \
        size_t low_ = (at), span_ = 1;                                                                       \
        for (; low_ + span_ <= (count) && item_at(low_ + span_ - 1) < (least); span_ *= 2) low_ += span_;    \
        while (span_ /= 2)                                                                                   \
            low_ += low_ + span_ <= (count) && item_at(low_ + span_ - 1) < (least) ? span_ : 0;              \
        low_;                                                                                                \
    })

/* A bit for each of a window's postings that is at least `least` and at most `most`. */
static ALWAYS_INLINE uint32_t postings_between(const uint32_t *window, uint32_t least, uint32_t most) {
    uint32_t bits = 0;
#if defined(__AVX2__)
    for (int i = 0; i < POSTINGS_WINDOW; i += 8) {
        __m256i above = _mm256_sub_epi32(_mm256_loadu_si256((const __m256i *)(window + i)),
                                         _mm256_set1_epi32((int)least));
        __m256i capped = _mm256_min_epu32(above, _mm256_set1_epi32((int)(most - least)));
        bits |= (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(above, capped))) << i;
    }
#else
    for (int i = 0; i < POSTINGS_WINDOW; i++) bits |= (uint32_t)(window[i] - least <= most - least) << i;
#endif
    return bits;
}

/* The first index from `at` of this document or a later one. Most leaps are short, and take no branch that is
 * hard to predict. */
static ALWAYS_INLINE uint32_t postings_seek(const struct postings *list, uint32_t at, uint32_t doc) {
    for (int i = 0; i < 4 && at + POSTINGS_WINDOW <= list->count; i++, at += POSTINGS_WINDOW) {
        uint32_t reached = postings_between(list->items + at, doc << 16, UINT32_MAX);
        if (reached) return at + (uint32_t)__builtin_ctz(reached);
    }
#define ITEM_AT(i) list->items[i]
    return (uint32_t)GALLOP(at, list->count, doc << 16, ITEM_AT);
#undef ITEM_AT
}

static inline bool postings_are_at(const struct postings *list, uint32_t at, uint32_t doc) {
    return at < list->count && posting_doc(list->items[at]) == doc;
}

/* Adds to `found` those of `within` that have a posting in these fields. */
void postings_mark(const struct postings *list, uint64_t fields, const struct docset *within,
                   struct docset *found);
