/* Marks what a query found in a field's text. */
#pragma once

#include "store/search/query/query.h"

struct highlighter {
    const struct query *query;
    const struct schema *schema;
    struct sb_stemmer *stemmer; /* The index's. */
    struct str open, close;
};

/* Appends the text with its marks, and stops early once `out` is longer than `most`. */
void highlight(const struct highlighter *h, const struct field *field, struct str text, struct buf *out,
               size_t most);
