/* Marks what a query found in a field's text. */
#pragma once

#include "store/search/query/match.h"

struct highlighter {
    const struct query *query;
    const struct schema *schema;
    struct str open, close;
    /* The document at hand. */
    const struct segment_matches *matches;
    doc_id doc;
};

/* Appends the text with its marks, and stops early once `out` is longer than `most`. */
void highlight(const struct highlighter *h, const struct field *field, struct str text, struct buf *out,
               size_t most);
