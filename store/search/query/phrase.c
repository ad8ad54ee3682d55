/* Each occurrence of the rarest word says where the others must be, and most are turned down by one look at
 * the next rarest (bench/run search: a phrase in long documents). */
#include "store/search/query/phrase.h"

static uint64_t count_postings(const struct leaf_term *terms) {
    uint64_t count = 0;
    for (; terms; terms = terms->next) count += terms->postings.count;
    return count;
}

static const struct node *rarest_but(const struct node *phrase, struct leaf_term **terms,
                                     const struct node *taken) {
    const struct node *rarest = NULL;
    uint64_t least = UINT64_MAX;
    for (const struct node *word = phrase->first; word; word = word->next) {
        uint64_t count = count_postings(terms[word->leaf]);
        if (word != taken && count < least) least = count, rarest = word;
    }
    return rarest;
}

/* Places are asked for in order, so the cursor only rises. */
static bool has_place(struct leaf_term *term, uint32_t doc, uint32_t place) {
    const struct postings *list = &term->postings;
    uint32_t at = postings_seek(list, term->cursor, doc);
    while (postings_are_at(list, at, doc) &&
           (!posting_is_in(list->items[at], term->texts) || postings_place(list, at) < place))
        at++;
    term->cursor = at;
    return postings_are_at(list, at, doc) && postings_place(list, at) == place;
}

static bool has_the_rest(const struct node *phrase, struct leaf_term **terms, const struct node *known,
                         uint32_t doc, uint32_t place, struct allowance *allowance) {
    for (const struct node *word = phrase->first; word; word = word->next) {
        int64_t position = (int64_t)(place & POSITION_MAX) + word->offset - known->offset;
        if (position < 0 || position >= POSITION_MAX) return false;
        if (word == known) continue;
        struct leaf_term *term = terms[word->leaf];
        while (term && allowance_covers(allowance, POSTINGS_WINDOW) &&
               !has_place(term, doc, place + word->offset - known->offset))
            term = term->next;
        if (!term || allowance->has_run_out) return false;
    }
    return true;
}

void phrase_mark(const struct node *phrase, struct leaf_term **terms, const struct docset *within,
                 struct docset *found, struct allowance *allowance) {
    const struct node *rarest = rarest_but(phrase, terms, NULL), *second = rarest_but(phrase, terms, rarest);
    const struct leaf_term *sieve = terms[second->leaf];
    uint32_t distance = second->offset - rarest->offset;
    for (const struct leaf_term *term = terms[rarest->leaf]; term; term = term->next) {
        const struct postings list = term->postings, other = sieve->postings;
        if (!allowance_covers(allowance, list.count + terms_rewind(terms, phrase))) return;
        for (uint32_t at = 0, other_at = 0; at < list.count; at++) {
            uint32_t posting = list.items[at], doc = posting_doc(posting);
            other_at = postings_seek(&other, other_at, doc);
            if (!sieve->next &&
                !postings_may_have(&other, other_at,
                                   posting_of(doc, posting_field(posting), posting + distance)))
                continue;
            if (!docset_has(within, doc) || docset_has(found, doc) || !posting_is_in(posting, term->texts))
                continue;
            docset_add_if(found, doc,
                          has_the_rest(phrase, terms, rarest, doc, postings_place(&list, at), allowance));
        }
    }
}
