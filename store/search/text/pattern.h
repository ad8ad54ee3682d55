/* What one term of a query asks of a word or a tag. */
#pragma once

#include "core/base/str.h"

enum pattern_kind { PATTERN_EXACT, PATTERN_PREFIX, PATTERN_SUFFIX, PATTERN_INFIX, PATTERN_FUZZY };
enum { FUZZY_CHARS_MAX = 63, FUZZY_DISTANCE_MAX = 3 };

/* Levenshtein distance in characters, as a bit-parallel automaton (Wu and Manber). */
struct fuzzy {
    int distance, char_count;
    int32_t chars[FUZZY_CHARS_MAX];
    uint64_t places_of_ascii[128];
};

struct pattern {
    enum pattern_kind kind;
    struct str text;
    const struct fuzzy *fuzzy;
};

/* False if the word is too long. */
bool fuzzy_init(struct fuzzy *fuzzy, struct str word, int distance);
/* The length of the shortest start of this text that no match begins with, or 0 if there is none. */
size_t fuzzy_dead_end(const struct fuzzy *fuzzy, struct str text);
bool pattern_matches(const struct pattern *pattern, struct str word);
