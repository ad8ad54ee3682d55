/* Finds a phrase straight from its words' postings. */
#pragma once

#include "store/search/query/match.h"

/* Adds to `found` those of `within` that have it. `terms` is by leaf, and each of its words has some. */
void phrase_mark(const struct node *phrase, struct leaf_term **terms, const struct docset *within,
                 struct docset *found, struct allowance *allowance);
