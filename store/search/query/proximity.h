/* Tests where in a document the words are. */
#pragma once

#include "store/search/query/match.h"

/* Of documents that have all of a conjunction's operands, keeps those where they are as near, and in such an
 * order, as it asks. `terms` is by leaf. */
void proximity_filter(const struct node *node, struct leaf_term **terms, struct docset *docs,
                      struct allowance *allowance);
