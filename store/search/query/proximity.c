#include "store/search/query/proximity.h"

#include <stdlib.h>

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

/* Each term's are in order already, and there are mostly few. */
static void sort_places(uint32_t *places, size_t count) {
    enum { INSERTED_MAX = 64 };
    for (size_t i = 1; i < count; i++) {
        uint32_t place = places[i];
        if (places[i - 1] <= place) continue;
        if (count > INSERTED_MAX) return qsort(places, count, sizeof *places, by_place);
        size_t at = i;
        for (; at && places[at - 1] > place; at--) places[at] = places[at - 1];
        places[at] = place;
    }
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

/* The slop is how many other words may lie among the operands. */
static bool is_within(const struct placing *placing, uint32_t low, uint32_t high, int64_t slop) {
    return slop == SLOP_NONE || (low >> POSITION_BITS == high >> POSITION_BITS &&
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
