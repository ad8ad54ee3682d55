#include "store/search/index/postings.h"

/* What a leap, and going through a set at all, cost in postings read one after another. */
enum { LEAP_COST = 16, WALK_COST = 256 };
/* From so many postings for each word of a set, its bits are better gathered in a register. */
enum { DENSE_COUNT = 8 };

void postings_mark(const struct postings *list, uint64_t fields, const struct docset *within,
                   struct docset *found) {
    if (within->count * LEAP_COST + WALK_COST < list->count) {
        uint32_t at = 0;
        DOCSET_EACH (walk, within) {
            for (at = postings_seek(list, at, walk.doc); postings_are_at(list, at, walk.doc); at++)
                docset_add_if(found, walk.doc, posting_is_in(list->items[at], fields));
        }
        return;
    }
    const uint32_t *posting = list->items, *end = posting + list->count;
    while (list->count >= DENSE_COUNT * within->word_count && posting < end) {
        uint32_t word = posting_doc(*posting) / 64;
        uint64_t bits = 0;
        for (; posting < end && posting_doc(*posting) / 64 == word; posting++)
            bits |= (uint64_t)posting_is_in(*posting, fields) << posting_doc(*posting) % 64;
        found->words[word] |= bits & within->words[word];
    }
    for (; posting < end; posting++) {
        uint32_t doc = posting_doc(*posting);
        docset_add_if(found, doc, (int)posting_is_in(*posting, fields) & docset_has(within, doc));
    }
}
