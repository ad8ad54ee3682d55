/* A set of one segment's documents, as a bitmap. Sets that meet have the same length. */
#pragma once

#include <string.h>

#include "core/base/base.h"

typedef uint16_t doc_id;

struct docset {
    uint64_t *words;
    uint32_t word_count;
    uint32_t count; /* As of the last docset_recount(). */
};

static inline bool docset_has(const struct docset *set, uint32_t doc) {
    return set->words[doc / 64] >> doc % 64 & 1;
}

static inline void docset_add_if(struct docset *set, uint32_t doc, bool wanted) {
    set->words[doc / 64] |= (uint64_t)wanted << doc % 64;
}

static inline void docset_remove(struct docset *set, uint32_t doc) {
    set->words[doc / 64] &= ~(1ULL << doc % 64);
}

static inline void docset_clear(struct docset *set) {
    memset(set->words, 0, set->word_count * sizeof *set->words);
    set->count = 0;
}

static inline uint32_t docset_recount(struct docset *set) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < set->word_count; i++) count += (uint32_t)__builtin_popcountll(set->words[i]);
    return set->count = count;
}

struct docset_walk {
    const struct docset *set;
    uint32_t next_word, doc;
    uint64_t bits;
};

static ALWAYS_INLINE bool docset_step(struct docset_walk *walk) {
    while (!walk->bits) {
        if (walk->next_word == walk->set->word_count) return false;
        walk->bits = walk->set->words[walk->next_word++];
    }
    walk->doc = (walk->next_word - 1) * 64 + (uint32_t)__builtin_ctzll(walk->bits);
    walk->bits &= walk->bits - 1;
    return true;
}

/* walk.doc rises through the set. It may be removed on the way. */
#define DOCSET_EACH(walk, docs) for (struct docset_walk walk = {docs}; docset_step(&(walk));)
