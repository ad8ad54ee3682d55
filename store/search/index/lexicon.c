#include "store/search/index/lexicon.h"

#include <endian.h>

#include "core/base/hash.h"
#include "core/base/radix_sort.h"

enum { FEW = 2, UNSORTED_MAX = 128 };

/* A term's value in the dict. Most words are rare, and need no block of their own. */
struct __attribute__((packed, may_alias)) stored {
    uint32_t count;
    uint16_t doc_count;
    union __attribute__((packed)) {
        uint32_t few[FEW];
        uint32_t *many;
    };
    uint32_t older_variant; /* Of its stem, or REF_NONE. */
};

struct __attribute__((packed, may_alias)) stored_stem {
    uint32_t newest_variant;
    struct stem_count count;
};

void lexicon_init(struct lexicon *lexicon) {
    *lexicon = (struct lexicon){0};
    dict_init(&lexicon->terms);
    dict_init(&lexicon->stems);
}

/* Returns the one that was the newest. */
static uint32_t add_variant(struct lexicon *lexicon, struct str stem, uint32_t ref) {
    bool added;
    struct stored_stem *stored =
        (void *)dict_put(&lexicon->stems, stem, hash_bytes(stem), sizeof *stored, &added).value;
    uint32_t older = added ? REF_NONE : stored->newest_variant;
    *stored = (struct stored_stem){ref};
    return older;
}

static NOINLINE void add_term(struct lexicon *lexicon, struct str text, uint64_t hash, uint32_t posting,
                              struct sb_stemmer *stemmer) {
    struct dict_item item = dict_add(&lexicon->terms, text, hash, sizeof(struct stored));
    if (lexicon->order.count) *VEC_PUSH(&lexicon->order) = (struct sorted_term){key_of_head(text), item.ref};
    struct str stem = stem_of(stemmer, text);
    uint32_t older = str_equal(stem, text) ? REF_NONE : add_variant(lexicon, stem, item.ref);
    *(struct stored *)item.value = (struct stored){1, 1, .few = {posting}, .older_variant = older};
}

/* A block grows by a quarter of a power of two, as the allocator's sizes do. So its count tells its size. */
static uint32_t growth_at(uint32_t count) { return MAX(1U << (31 - __builtin_clz(count)) >> 2, 4U); }

static NOINLINE void grow(struct lexicon *lexicon, struct stored *stored) {
    uint32_t count = stored->count, few[2 * FEW] = {stored->few[0], stored->few[1]};
    stored->many = count == FEW ? mem_dup(few, sizeof few)
                                : mem_realloc(stored->many, (size_t)(count + growth_at(count)) * sizeof *few);
    lexicon->posting_bytes += count == FEW ? sizeof few : growth_at(count) * sizeof *few;
}

void lexicon_add(struct lexicon *lexicon, struct str text, uint64_t hash, uint32_t posting,
                 struct sb_stemmer *stemmer) {
    lexicon->posting_count++;
    struct stored *stored = (struct stored *)dict_find(&lexicon->terms, text, hash).value;
    if (!stored) return add_term(lexicon, text, hash, posting, stemmer);
    uint32_t count = stored->count, last;
    if (count < FEW) {
        last = stored->few[0];
        stored->few[1] = posting;
    } else {
        if (count == FEW || !(count & (growth_at(count) - 1))) grow(lexicon, stored);
        last = stored->many[count - 1];
        stored->many[count] = posting;
    }
    stored->count++;
    stored->doc_count += posting_doc(last) != posting_doc(posting);
}

bool lexicon_free_some(struct lexicon *lexicon) {
    enum { EFFORT = 512 };
    struct pool *pool = &lexicon->terms.pool;
    VEC_FREE(&lexicon->order);
    for (int i = 0; lexicon->next_to_free != REF_NONE; i++) {
        if (i == EFFORT) return false;
        lexicon->next_to_free = pool_next(pool, lexicon->next_to_free);
        if (lexicon->next_to_free == REF_NONE) break;
        const struct stored *stored = (void *)dict_at(&lexicon->terms, lexicon->next_to_free++).value;
        if (stored->count > FEW) mem_free(stored->many);
    }
    return dict_free_some(&lexicon->terms) && dict_free_some(&lexicon->stems);
}

size_t lexicon_bytes(const struct lexicon *lexicon) {
    return dict_bytes(&lexicon->terms) + dict_bytes(&lexicon->stems) + lexicon->posting_bytes +
           lexicon->order.capacity * sizeof(struct sorted_term);
}

struct search {
    const struct lexicon *lexicon;
    const struct pattern *pattern; /* Or NULL. */
    term_visitor *visit;
    void *context;
};

static bool offer(const struct search *search, uint32_t ref) {
    if (ref == REF_NONE) return true;
    struct dict_item item = dict_at(&search->lexicon->terms, ref);
    if (search->pattern && !pattern_matches(search->pattern, item.key)) return true;
    const struct stored *stored = (const struct stored *)item.value;
    struct term_view term = {item.key,
                             {stored->count > FEW ? stored->many : NULL, stored->count, stored->doc_count},
                             {stored->few[0], stored->few[1]}};
    return search->visit(search->context, &term);
}

struct stem_count *lexicon_find_stemmed(struct lexicon *lexicon, struct str stem, term_visitor *visit,
                                        void *context) {
    struct search search = {lexicon, NULL, visit, context};
    uint64_t hash = hash_bytes(stem);
    struct stored_stem *stored = (void *)dict_find(&lexicon->stems, stem, hash).value;
    if (!offer(&search, dict_find(&lexicon->terms, stem, hash).ref) || !stored) return NULL;
    for (uint32_t ref = stored->newest_variant; ref != REF_NONE && offer(&search, ref);)
        ref = ((const struct stored *)dict_at(&lexicon->terms, ref).value)->older_variant;
    return &stored->count;
}

/* Sorts the newer terms, and merges them in from the back. */
static void put_in_order(struct lexicon *lexicon) {
    const struct pool *pool = &lexicon->terms.pool;
    if (!lexicon->order.count) {
        lexicon->order.capacity = dict_count(&lexicon->terms);
        lexicon->order.items = mem_alloc(lexicon->order.capacity * sizeof(struct sorted_term));
        for (uint32_t ref = pool_next(pool, 0); ref != REF_NONE; ref = pool_next(pool, ref + 1))
            *VEC_PUSH(&lexicon->order) =
                (struct sorted_term){key_of_head(dict_at(&lexicon->terms, ref).key), ref};
    }
    struct sorted_term *terms = lexicon->order.items;
    size_t old = lexicon->sorted_count, fresh = lexicon->order.count - old;
    if (fresh <= UNSORTED_MAX) return;
    struct keyed *keyed = mem_realloc_buffer(NULL, 2 * fresh * sizeof *keyed);
    for (size_t i = 0; i < fresh; i++)
        keyed[i] = (struct keyed){terms[old + i].head, (void *)(uintptr_t)terms[old + i].ref};
    radix_sort(keyed, fresh, fresh, keyed + fresh);
    for (; fresh; fresh--) {
        struct keyed last = keyed[fresh - 1];
        for (; old && terms[old - 1].head > last.key; old--) terms[old + fresh - 1] = terms[old - 1];
        terms[old + fresh - 1] = (struct sorted_term){last.key, (uint32_t)(uintptr_t)last.item};
    }
    mem_free_buffer(keyed);
    lexicon->sorted_count = lexicon->order.count;
}

static size_t seek(const struct lexicon *lexicon, size_t at, uint64_t head) {
#define HEAD_AT(i) lexicon->order.items[i].head
    return GALLOP(at, lexicon->sorted_count, head, HEAD_AT);
#undef HEAD_AT
}

/* The greatest head that begins with the same `len` bytes. */
static uint64_t last_head_like(uint64_t head, size_t len) {
    return len < 8 ? head | UINT64_MAX >> 8 * len : head;
}

static bool offer_with_prefix(const struct search *search) {
    const struct lexicon *lexicon = search->lexicon;
    uint64_t first = key_of_head(search->pattern->text),
             last = last_head_like(first, search->pattern->text.len);
    for (size_t at = seek(lexicon, 0, first);
         at < lexicon->sorted_count && lexicon->order.items[at].head <= last; at++)
        if (!offer(search, lexicon->order.items[at].ref)) return false;
    return true;
}

/* Leaps over all the terms that share a start from which no match can come. */
static bool offer_similar(const struct search *search) {
    const struct lexicon *lexicon = search->lexicon;
    for (size_t at = 0; at < lexicon->sorted_count;) {
        struct sorted_term term = lexicon->order.items[at++];
        uint64_t bytes = htobe64(term.head);
        struct str start = {(const char *)&bytes, term.head ? 8 - (size_t)__builtin_ctzll(term.head) / 8 : 0};
        size_t dead_end = fuzzy_dead_end(search->pattern->fuzzy, start);
        if (dead_end && last_head_like(term.head, dead_end) < UINT64_MAX)
            at = seek(lexicon, at, last_head_like(term.head, dead_end) + 1);
        else if (!offer(search, term.ref))
            return false;
    }
    return true;
}

void lexicon_find(struct lexicon *lexicon, const struct pattern *pattern, term_visitor *visit,
                  void *context) {
    struct search search = {lexicon, pattern, visit, context};
    const struct pool *pool = &lexicon->terms.pool;
    if (!dict_count(&lexicon->terms)) return;
    if (pattern->kind == PATTERN_EXACT) {
        offer(&search, dict_find(&lexicon->terms, pattern->text, hash_bytes(pattern->text)).ref);
    } else if (pattern->kind == PATTERN_SUFFIX || pattern->kind == PATTERN_INFIX) {
        for (uint32_t ref = pool_next(pool, 0); ref != REF_NONE && offer(&search, ref);)
            ref = pool_next(pool, ref + 1);
    } else {
        put_in_order(lexicon);
        bool goes_on = pattern->kind == PATTERN_PREFIX ? offer_with_prefix(&search) : offer_similar(&search);
        for (size_t at = lexicon->sorted_count; goes_on && at < lexicon->order.count; at++)
            goes_on = offer(&search, lexicon->order.items[at].ref);
    }
}
