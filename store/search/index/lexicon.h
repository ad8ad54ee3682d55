/* A segment's words, or the tags of one of its fields, each with its postings. It only grows. */
#pragma once

#include "store/search/index/postings.h"
#include "store/search/text/pattern.h"
#include "store/search/text/stem.h"
#include "store/types/dict.h"

struct __attribute__((packed)) sorted_term {
    uint64_t head; /* Its first eight bytes, which alone decide the order. */
    uint32_t ref;
};

struct lexicon {
    struct dict terms;
    struct dict stems; /* To a chain of the other words with that stem. So a stem has no postings. */
    /* Made by the first search that needs an order. Newer terms wait at the end. */
    VEC(struct sorted_term) order;
    size_t sorted_count;
    size_t posting_count, posting_bytes;
    uint32_t next_to_free;
};

/* A term, as long as the lexicon does not change. */
struct term_view {
    struct str text;
    struct postings postings; /* `items` is NULL if they are so few that they are in `few`. */
    uint32_t few[2];
};

/* Room beside a stem, for its owner to remember how many documents have it. All zeros at first. */
struct __attribute__((packed, may_alias)) stem_count {
    uint32_t as_of;
    uint16_t doc_count;
};

/* Returns false to stop. */
typedef bool term_visitor(void *context, const struct term_view *term);

void lexicon_init(struct lexicon *lexicon);
/* Postings come in order. The stemmer, which may be NULL, is used only for a new word. */
void lexicon_add(struct lexicon *lexicon, struct str text, uint64_t hash, uint32_t posting,
                 struct sb_stemmer *stemmer);
bool lexicon_free_some(struct lexicon *lexicon);
size_t lexicon_bytes(const struct lexicon *lexicon);

void lexicon_find(struct lexicon *lexicon, const struct pattern *pattern, term_visitor *visit, void *context);
/* The stem itself, and the words that have it. NULL if there are none of those. */
struct stem_count *lexicon_find_stemmed(struct lexicon *lexicon, struct str stem, term_visitor *visit,
                                        void *context);

static inline struct postings term_postings(const struct term_view *term) {
    struct postings list = term->postings;
    if (!list.items) list.items = term->few;
    return list;
}
