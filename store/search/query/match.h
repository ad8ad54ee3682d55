/* The first phase of a search: what one shard can find out alone. */
#pragma once

#include "store/search/index/portion.h"
#include "store/search/query/allowance.h"
#include "store/search/query/query.h"

/* One of the terms that a leaf stands for. */
struct leaf_term {
    struct str text;
    struct postings postings;
    uint64_t texts; /* The fields in which it counts. */
    uint32_t cursor;
    struct leaf_term *next;
};

/* Whether it has a place from `first` to `last`. They are asked for in order, so the cursor only rises. */
static inline bool term_is_at(struct leaf_term *term, uint32_t doc, uint32_t first, uint32_t last) {
    const struct postings *list = &term->postings;
    uint32_t at = postings_seek(list, term->cursor, doc);
    while (postings_are_at(list, at, doc) &&
           (!posting_is_in(list->items[at], term->texts) || postings_place(list, at) < first))
        at++;
    term->cursor = at;
    return postings_are_at(list, at, doc) && postings_place(list, at) <= last;
}

/* Sets the cursors of all the words under a node to 0, and returns how many there are. */
uint64_t terms_rewind(struct leaf_term **terms, const struct node *node);
/* Of a node's children that are words, but for `taken`, the one with the fewest postings. Or NULL. */
const struct node *rarest_word(const struct node *node, struct leaf_term **terms, const struct node *taken);

struct segment_matches {
    const struct segment *segment;
    const doc_id *docs; /* Rising. */
    uint32_t count;
    struct leaf_term **terms; /* By leaf. */
    struct segment_matches *next;
};

/* It lies in the arena, and is good until the portion changes. */
struct matches {
    const struct portion *portion;
    const struct query *query;
    struct allowance *allowance;
    struct segment_matches *segments; /* Those without a match too. */
    uint64_t count;
    uint64_t doc_count, length; /* Of all the portion's documents. */
    uint64_t *doc_counts;       /* By leaf: the documents that have it in any field. Only if `is_ranked`. */
};

struct match_options {
    bool is_ranked;
    struct str_list keys; /* If `items` is set, only these can match. */
};

struct matches query_match(const struct query *query, struct portion *portion,
                           const struct match_options *options, struct allowance *allowance,
                           struct arena *arena);
/* With every shard's matches: false, after saying why, if a pattern stands for too many terms. */
bool matches_are_complete(const struct matches *by_shard, int count, struct buf *why);
