#include "store/search/query/proximity.h"

#include <stdlib.h>

#include "store/search/index/nearness.h"

enum {
    SIFTED_PAIRS_MAX = 256,
    TELLING_SLOP_MAX = 64,                  /* With more, two words rule out too little to help the others. */
    PLACES = POSTING_HIGH << POSITION_BITS, /* As a reach: in any field. */
};

/* Whether `b` lies from `least` to `most` places after this one. */
static bool is_near_place(struct leaf_term *b, uint32_t doc, int32_t place, int32_t least, int32_t most) {
    int32_t first = 0, last = PLACES;
    if (most - least < PLACES - 1) first = place & ~POSITION_MAX, last = first + POSITION_MAX - 1;
    if (place > last) return false;
    first = MAX(first, place + least);
    last = MIN(last, place + most);
    return first <= last && term_is_at(b, doc, (uint32_t)first, (uint32_t)last);
}

/* The same, for every place of `a`. */
static void sift_pair(struct leaf_term a, struct leaf_term b, int32_t least, int32_t most,
                      const struct docset *within, struct docset *found) {
    if (a.postings.count > b.postings.count) return sift_pair(b, a, -most, -least, within, found);
    struct nearness nearness = {a.postings, b.postings, (uint32_t)least, (uint32_t)(most - least)};
    uint32_t picks[NEARNESS_BATCH];
    for (uint32_t count; (count = nearness_pick(&nearness, picks));) {
        for (const uint32_t *at = picks; at < picks + count; at++) {
            uint32_t posting = a.postings.items[*at], doc = posting_doc(posting);
            if (!docset_has(within, doc) || docset_has(found, doc) || !posting_is_in(posting, a.texts))
                continue;
            docset_add_if(found, doc,
                          is_near_place(&b, doc, (int32_t)postings_place(&a.postings, *at), least, most));
        }
    }
}

bool proximity_sift(const struct node *node, struct leaf_term **terms, const struct docset *within,
                    struct docset *found, struct allowance *allowance) {
    int64_t others = 0;
    for (const struct node *child = node->first->next; child; child = child->next) others++;
    if (others > 1 && (node->slop == SLOP_NONE || node->slop > TELLING_SLOP_MAX)) return false;
    const struct node *rarest = rarest_word(node, terms, NULL), *second = rarest_word(node, terms, rarest);
    if (!second || terms_rewind(terms, rarest) * terms_rewind(terms, second) > SIFTED_PAIRS_MAX) return false;
    int32_t reach =
        node->slop == SLOP_NONE ? PLACES : (int32_t)(MIN(node->slop, (int64_t)POSITION_MAX) + others);
    for (const struct leaf_term *a = terms[MIN(rarest->leaf, second->leaf)]; a; a = a->next)
        for (const struct leaf_term *b = terms[MAX(rarest->leaf, second->leaf)]; b; b = b->next)
            if (allowance_covers(allowance, (uint64_t)a->postings.count + b->postings.count))
                sift_pair(*a, *b, node->in_order ? 1 : -reach, reach, within, found);
    return true;
}

/* One operand's places in the document at hand: places[at] to places[end - 1], rising. */
struct operand {
    size_t at, end;
};

struct placing {
    struct leaf_term **terms;
    VEC(uint32_t) places;
    VEC(struct operand) operands;
};

static void gather(struct placing *placing, const struct node *node, uint32_t doc) {
    if (node->kind == NODE_NOT || node->kind == NODE_OPTIONAL) return;
    for (const struct node *child = node->first; child; child = child->next) gather(placing, child, doc);
    if (node->kind != NODE_WORD) return;
    for (struct leaf_term *term = placing->terms[node->leaf]; term; term = term->next) {
        const struct postings *list = &term->postings;
        uint32_t at = postings_seek(list, term->cursor, doc), end = postings_seek(list, at, doc + 1);
        for (; at < end; at++) {
            *VEC_PUSH(&placing->places) = postings_place(list, at);
            placing->places.count -= !posting_is_in(list->items[at], term->texts);
        }
        term->cursor = end;
    }
}

static int by_place(const void *first, const void *second) {
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

/* Each term's are in order already, and mostly there is one term. */
static void sort_places(uint32_t *places, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (places[i - 1] > places[i]) return qsort(places, count, sizeof *places, by_place);
}

static void find_operands(struct placing *placing, const struct node *node, uint32_t doc) {
    placing->places.count = placing->operands.count = 0;
    for (const struct node *child = node->first; child; child = child->next) {
        size_t start = placing->places.count;
        gather(placing, child, doc);
        size_t end = placing->places.count;
        if (start == end) continue; /* A range or a tag has no place. */
        sort_places(placing->places.items + start, end - start);
        *VEC_PUSH(&placing->operands) = (struct operand){start, end};
    }
}

/* Moves on to the first place from `least`, or returns false. */
static bool advance(const struct placing *placing, struct operand *operand, uint32_t least) {
    while (operand->at < operand->end && placing->places.items[operand->at] < least) operand->at++;
    return operand->at < operand->end;
}

/* The slop is how many other words may lie among the operands. Nobody knows that at the last position. */
static bool is_within(const struct placing *placing, uint32_t low, uint32_t high, int64_t slop) {
    return slop == SLOP_NONE ||
           (low >> POSITION_BITS == high >> POSITION_BITS && (high & POSITION_MAX) < POSITION_MAX &&
            (int64_t)(high - low) + 1 - (int64_t)placing->operands.count <= slop);
}

static bool is_near_in_order(struct placing *placing, int64_t slop) {
    struct operand *first = placing->operands.items, *end = first + placing->operands.count;
    for (; first->at < first->end; first->at++) {
        uint32_t start = placing->places.items[first->at], last = start;
        for (struct operand *operand = first + 1; operand < end; operand++) {
            if (!advance(placing, operand, last + 1)) return false;
            last = placing->places.items[operand->at];
        }
        if (is_within(placing, start, last, slop)) return true;
    }
    return false;
}

static bool is_near(struct placing *placing, int64_t slop) {
    const uint32_t *places = placing->places.items;
    for (;;) {
        struct operand *lowest = placing->operands.items;
        uint32_t high = 0;
        VEC_EACH (operand, &placing->operands) {
            if (places[operand->at] < places[lowest->at]) lowest = operand;
            high = MAX(high, places[operand->at]);
        }
        if (is_within(placing, places[lowest->at], high, slop)) return true;
        if (++lowest->at == lowest->end) return false;
    }
}

void proximity_filter(const struct node *node, struct leaf_term **terms, struct docset *docs,
                      struct allowance *allowance) {
    struct placing placing = {terms};
    uint64_t term_count = terms_rewind(terms, node);
    DOCSET_EACH (walk, docs) {
        find_operands(&placing, node, walk.doc);
        if (!allowance_covers(allowance, term_count + placing.places.count * placing.operands.count)) break;
        if (placing.operands.count < 2) continue;
        if (node->in_order ? !is_near_in_order(&placing, node->slop) : !is_near(&placing, node->slop))
            docset_remove(docs, walk.doc);
    }
    VEC_FREE(&placing.places);
    VEC_FREE(&placing.operands);
}
