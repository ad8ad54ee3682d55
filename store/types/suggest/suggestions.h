/* Texts with scores and payloads, for completing a prefix in any letter case.
 *
 * Contract: texts and payloads are copied in. Those handed out last until the next write. */
#pragma once

#include "core/memory/arena.h"
#include "store/types/suggest/trie.h"

enum { SUGGESTION_LEN_MAX = TRIE_TEXT_MAX };

struct suggestion {
    struct str text, payload;
    float score;
};

struct suggestions {
    struct dict records; /* By text: the score, then the payload. */
    struct trie trie;
};

struct suggestions *suggestions_new(void);
struct suggestions *suggestions_copy(const struct suggestions *all);
/* Frees a bounded piece. True once all is freed. */
bool suggestions_free_some(struct suggestions *all);
size_t suggestions_bytes(const struct suggestions *all);
static inline size_t suggestions_count(const struct suggestions *all) { return dict_count(&all->records); }

/* UTF-8 without a NUL, of at most SUGGESTION_LEN_MAX bytes. */
bool suggestion_text_is_valid(struct str text);
struct suggestion suggestion_of_record(struct dict_item record);
/* False if there is no such text. */
bool suggestions_find(const struct suggestions *all, struct str text, struct suggestion *found);
/* The text is valid and not empty, and the score is finite. An empty payload keeps the old one. */
void suggestions_put(struct suggestions *all, struct suggestion suggestion);
bool suggestions_remove(struct suggestions *all, struct str text);

/* The best completions of a valid prefix, best first, each with its rank in place of its score. `fuzzy`
 * allows one character to be added, dropped or changed. Fills found[most] and returns how many. */
size_t suggestions_complete(const struct suggestions *all, struct str prefix, bool fuzzy,
                            struct suggestion *found, size_t most, struct arena *scratch);
