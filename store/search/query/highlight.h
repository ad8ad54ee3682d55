/* Marks what a query found in a field's text. */
#pragma once

#include "core/resp/output.h"
#include "store/search/query/match.h"

struct highlighter {
    const struct query *query;
    const struct schema *schema;
    struct str open, close;
    struct allowance *allowance;
    /* The document at hand. */
    const struct segment_matches *matches;
    doc_id doc;
};

/* Writes the text with its marks, as a bulk string. */
void highlight(const struct highlighter *h, const struct field *field, struct str text, struct output *out);
