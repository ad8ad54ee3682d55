/* Each occurrence of the rarest word says where the others must be, and most are turned down by one look at
 * the next rarest (bench/run search: a phrase in long documents). */
#include "store/search/query/phrase.h"

#include "store/search/index/nearness.h"

static bool has_the_rest(const struct node *phrase, struct leaf_term **terms, const struct node *known,
                         uint32_t doc, uint32_t place, struct allowance *allowance) {
    for (const struct node *word = phrase->first; word; word = word->next) {
        int64_t position = (int64_t)(place & POSITION_MAX) + word->offset - known->offset;
        if (position < 0 || position >= POSITION_MAX) return false;
        if (word == known) continue;
        struct leaf_term *term = terms[word->leaf];
        uint32_t wanted = place + word->offset - known->offset;
        while (term && allowance_covers(allowance, POSTINGS_WINDOW) && !term_is_at(term, doc, wanted, wanted))
            term = term->next;
        if (!term || allowance->has_run_out) return false;
    }
    return true;
}

void phrase_mark(const struct node *phrase, struct leaf_term **terms, const struct docset *within,
                 struct docset *found, struct allowance *allowance) {
    const struct node *rarest = rarest_word(phrase, terms, NULL),
                      *second = rarest_word(phrase, terms, rarest);
    const struct leaf_term *sieve = terms[second->leaf];
    /* Where the second stands for several terms, every posting is near enough. */
    uint32_t width = sieve->next ? POSITION_MAX : 0, picks[NEARNESS_BATCH];
    for (const struct leaf_term *term = terms[rarest->leaf]; term; term = term->next) {
        const struct postings *list = &term->postings;
        if (!allowance_covers(allowance, list->count + terms_rewind(terms, phrase))) return;
        struct nearness nearness = {*list, sieve->postings, second->offset - rarest->offset, width};
        for (uint32_t count; (count = nearness_pick(&nearness, picks));) {
            for (const uint32_t *at = picks; at < picks + count; at++) {
                uint32_t posting = list->items[*at], doc = posting_doc(posting);
                if (!docset_has(within, doc) || docset_has(found, doc) ||
                    !posting_is_in(posting, term->texts))
                    continue;
                docset_add_if(found, doc,
                              has_the_rest(phrase, terms, rarest, doc, postings_place(list, *at), allowance));
            }
        }
    }
}
