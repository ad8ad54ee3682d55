/* Tests where in a document the words are. */
#pragma once

#include "store/search/query/match.h"

/* Adds to `found` those of `within` where a conjunction's two rarest words are as near as it asks. If it has
 * no other operand, those are its matches. False, having added none, if this is not worth doing. */
bool proximity_sift(const struct node *node, struct leaf_term **terms, const struct docset *within,
                    struct docset *found, struct allowance *allowance);
/* Of documents that have all of a conjunction's operands, keeps those where they are as near, and in such an
 * order, as it asks. `terms` is by leaf. */
void proximity_filter(const struct node *node, struct leaf_term **terms, struct docset *docs,
                      struct allowance *allowance);
