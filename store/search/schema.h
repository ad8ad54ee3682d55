/* An index's definition. It never changes: FT.ALTER makes a longer one. */
#pragma once

#include "store/search/reader.h"
#include "store/types/dict.h"

enum { FIELDS_MAX = 1024, TEXT_FIELDS_MAX = 63 };
#define WEIGHT_MAX 1e9

enum field_kind { FIELD_TEXT, FIELD_TAG, FIELD_NUMERIC, FIELD_GEO, FIELD_KINDS };
extern const char *const field_kind_names[FIELD_KINDS];

enum field_flag { FIELD_CASESENSITIVE, FIELD_SORTABLE, FIELD_UNF, FIELD_NOSTEM, FIELD_NOINDEX, FIELD_FLAGS };
extern const char *const field_flag_names[FIELD_FLAGS];

struct field {
    struct str source; /* Its name in the hash. */
    struct str name;   /* Its name in queries. */
    enum field_kind kind;
    int number;      /* Among all fields. */
    int text_number; /* Among those of FIELD_TEXT. A set of them is a mask. */
    char separator;
    bool is[FIELD_FLAGS];
};

struct schema {
    struct str *argv; /* The command that makes it, with the same meaning on any server. */
    int argc;
    struct str name;
    struct str_list prefixes;
    const char *language;
    double score;
    struct str_list own_stop_words; /* `items` is NULL if they are the default English ones. */
    struct dict stop_words;
    VEC(struct field) fields;
    int text_count;
    uint64_t searched_texts, stemmed_texts;
    double weights[TEXT_FIELDS_MAX + 1]; /* By text_number. */
};

/* From the arguments of FT.CREATE, which are copied. Both return NULL after saying why. */
struct schema *schema_parse(const struct str *argv, int argc, struct buf *why);
struct schema *schema_with_fields(const struct schema *old, struct str_list more, struct buf *why);
void schema_free(struct schema *schema);

/* NULL if there is none. */
const struct field *schema_field(const struct schema *schema, struct str name);
bool schema_covers(const struct schema *schema, struct str key);
bool reader_language(struct reader *r, const char **language);
