#include "store/search/index/nearness.h"

enum {
    LANES = 8,
    POSITIONS = 1 << POSTING_POSITION_BITS,
    WIDTH_MAX = POSITIONS / 2, /* From here on, most would be picked anyway. */
    LEAP_COST = 48,            /* In postings of the other list that are compared one after another. */
    COMPARED_MAX = 1024        /* Beyond this, comparing every pair costs more than the caller's check. */
};

static ALWAYS_INLINE uint32_t least_near(const struct nearness *n, uint32_t posting) {
    return (posting & -(uint32_t)POSITIONS) | ((posting + n->nearest) % POSITIONS);
}

/* Where the low bits wrap they tell nothing. */
static ALWAYS_INLINE bool wraps(const struct nearness *n, uint32_t posting) {
    return (posting + n->nearest) % POSITIONS + n->width >= POSITIONS;
}

static ALWAYS_INLINE bool reaches(const struct postings *list, uint32_t at, uint32_t doc) {
    return at < list->count && posting_doc(list->items[at]) <= doc;
}

static ALWAYS_INLINE bool may_be_near(const struct nearness *n, uint32_t posting) {
    uint32_t doc = posting_doc(posting), least = least_near(n, posting), at = n->other_at;
    if (wraps(n, posting) || reaches(&n->other, at + COMPARED_MAX / LANES, doc)) return true;
    for (; at + POSTINGS_WINDOW <= n->other.count; at += POSTINGS_WINDOW) {
        if (postings_between(n->other.items + at, least, least + n->width)) return true;
        if (posting_doc(n->other.items[at + POSTINGS_WINDOW - 1]) > doc) return false;
    }
    for (; at < n->other.count; at++)
        if (n->other.items[at] - least <= n->width) return true;
    return false;
}

#if defined(__AVX2__)
/* A bit for each of LANES postings. All are compared with each of the other's in their documents, which takes
 * one branch that is hard to predict where they would take one each. */
static ALWAYS_INLINE uint32_t may_be_near_each(const struct nearness *n, const uint32_t *postings) {
    typedef uint32_t lanes __attribute__((vector_size(LANES * sizeof(uint32_t)), aligned(4), may_alias));
    lanes own = *(const lanes *)postings, low = (own + n->nearest) % POSITIONS;
    lanes least = (own & -(uint32_t)POSITIONS) | low;
    __m256i gaps[2] = {_mm256_set1_epi32(-1), _mm256_set1_epi32(-1)};
    const uint32_t *other = n->other.items + n->other_at;
    do {
#pragma GCC unroll 16
        for (int i = 0; i < POSTINGS_WINDOW; i++)
            gaps[i % 2] = _mm256_min_epu32(gaps[i % 2], (__m256i)(other[i] - least));
        other += POSTINGS_WINDOW;
        if (other + POSTINGS_WINDOW > n->other.items + n->other.count) break;
    } while (posting_doc(*other) <= posting_doc(postings[LANES - 1]));
    for (; reaches(&n->other, (uint32_t)(other - n->other.items), posting_doc(postings[LANES - 1])); other++)
        gaps[0] = _mm256_min_epu32(gaps[0], (__m256i)(*other - least));
    lanes gap = (lanes)_mm256_min_epu32(gaps[0], gaps[1]);
    return (uint32_t)_mm256_movemask_ps((__m256)(((gap <= n->width) | (low + n->width >= POSITIONS)) &
                                                 ((own >> POSTING_POSITION_BITS & 63) != POSTING_HIGH)));
}
#endif

uint32_t nearness_pick(struct nearness *nearness, uint32_t picks[NEARNESS_BATCH]) {
    struct nearness n = *nearness;
    uint32_t count = 0;
    while (n.at < n.list.count && count + LANES <= NEARNESS_BATCH) {
        const uint32_t *next = n.list.items + n.at;
        if (n.width >= WIDTH_MAX) {
            picks[count] = n.at++;
            count += posting_field(*next) != POSTING_HIGH;
            continue;
        }
        n.other_at = postings_seek(&n.other, n.other_at, posting_doc(*next));
#if defined(__AVX2__)
        if (n.other.count / LEAP_COST < n.list.count && n.at + LANES <= n.list.count &&
            n.other_at + POSTINGS_WINDOW <= n.other.count &&
            !reaches(&n.other, n.other_at + COMPARED_MAX, posting_doc(next[LANES - 1]))) {
            for (uint32_t bits = may_be_near_each(&n, next); bits; bits &= bits - 1)
                picks[count++] = n.at + (uint32_t)__builtin_ctz(bits);
            n.at += LANES;
            continue;
        }
#endif
        if (may_be_near(&n, *next) && posting_field(*next) != POSTING_HIGH) picks[count++] = n.at;
        n.at++;
    }
    *nearness = n;
    return count;
}
