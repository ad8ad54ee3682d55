#include "store/search/text/stem.h"

enum { STEMMED_LEN_MIN = 4 };

/* It needs no stemmer, and the Latin words within it are taken for English. */
static const char chinese[] = "chinese";

const char *language_find(struct str name) {
    if (str_equal_nocase(name, str_of(chinese))) return chinese;
    for (const char **language = sb_stemmer_list(); *language; language++)
        if (str_equal_nocase(name, str_of(*language))) return *language;
    return NULL;
}

struct sb_stemmer *stemmer_new(const char *language) {
    struct sb_stemmer *stemmer = sb_stemmer_new(language == chinese ? "english" : language, "UTF_8");
    if (!stemmer) panic("Out of memory for a stemmer");
    return stemmer;
}

struct str stem_of(struct sb_stemmer *stemmer, struct str word) {
    if (!stemmer || word.len < STEMMED_LEN_MIN) return word;
    const sb_symbol *stem = sb_stemmer_stem(stemmer, (const sb_symbol *)word.ptr, (int)word.len);
    if (!stem) panic("Out of memory for a stem");
    return (struct str){(const char *)stem, (size_t)sb_stemmer_length(stemmer)};
}
