/* Snowball's stemmers. One serves one thread at a time. */
#pragma once

#include <libstemmer.h>

#include "core/base/str.h"

/* The language's own name, which lasts, or NULL if it is unknown. */
const char *language_find(struct str name);
/* Free it with sb_stemmer_delete(). */
struct sb_stemmer *stemmer_new(const char *language);
/* The result lasts until the stemmer's next use. Without a stemmer it is the word itself. */
struct str stem_of(struct sb_stemmer *stemmer, struct str folded_word);
