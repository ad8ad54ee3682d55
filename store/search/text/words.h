/* Cuts text into words, in the same way for documents and queries.
 *
 * A word is a run of letters, digits, marks, underscores and characters after a backslash. An ideograph, a
 * kana or a pictograph is a word by itself, so text without spaces is searched as phrases of characters.
 * Bytes that are not UTF-8 count as letters. */
#pragma once

#include "core/base/buf.h"
#include "core/memory/arena.h"
#include "store/types/dict.h"

enum { WORD_MAX = 128 }; /* Bytes. A longer word is cut short. */

/* Start with words_of(). */
struct words {
    const char *at, *end;
    const struct dict *stop_words; /* Or NULL. They are skipped, and take no position. */
    uint32_t next_position;

    /* The latest word. */
    struct str source, folded;
    uint64_t hash;
    uint32_t position;
    bool stands_alone;
    char room[WORD_MAX];
};

static inline void words_of(struct words *words, struct str text, const struct dict *stop_words) {
    words->at = text.ptr;
    words->end = text.ptr + text.len;
    words->stop_words = stop_words;
    words->next_position = 0;
    words->stands_alone = false;
}

bool words_next(struct words *words);
/* How many bytes at the start belong to words, with nothing between them. */
size_t words_run_len(struct str text);

/* Case folding and compatibility normalisation (NFKC). The result is the text itself, or lies in `room`. */
struct str text_fold(struct str text, struct buf *room);
/* Takes a character from text that is not empty. A stray byte gives a negative number. */
int32_t text_take_char(struct str *text);
struct str text_without_blanks(struct str text);

static inline struct str text_copy(struct arena *arena, struct str text) {
    return (struct str){memcpy(arena_alloc(arena, text.len), text.ptr, text.len), text.len};
}
