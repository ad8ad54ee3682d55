/* Reading a document's hash for a reply. That is no use of the key, and counts as no hit. */
#pragma once

#include "store/commands/search/survey.h"
#include "store/search/query/highlight.h"

/* A field as RETURN or LOAD names it. */
struct selection {
    const struct field *field; /* NULL if the schema has none of that name. */
    struct str source, name;
};

/* Reads `name [AS other]`. An `@` before the name is optional. */
bool selection_read(struct reader *r, const struct schema *schema, struct selection *selection);
struct selection selection_of(const struct schema *schema, struct str name);

struct highlighting {
    struct highlighter highlighter;
    uint64_t texts;
};

/* Each writes names and values in turn, and returns how many pairs. `highlighting` may be NULL. */
size_t reply_all_fields(struct call *c, const struct hash *hash, const struct highlighting *highlighting);
size_t reply_selected_fields(struct call *c, const struct hash *hash, const struct selection *selections,
                             size_t count, const struct highlighting *highlighting);
