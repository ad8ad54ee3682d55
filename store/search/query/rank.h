/* BM25, from the statistics of all shards. A score depends on the documents alone, to the last bit, and not
 * on how they fall into shards and segments. */
#pragma once

#include "store/search/query/match.h"

struct ranking {
    const struct query *query;
    const struct schema *schema;
    double *rarities; /* By leaf: the inverse document frequency, times the weights that do not vary. */
    double per_word;  /* What one word of a document's length adds to the saturation term. */
    double *scores;
    struct allowance *allowance;
    uint64_t weights[TEXT_FIELDS_MAX + 1];
};

void ranking_init(struct ranking *ranking, const struct matches *by_shard, int count, struct arena *arena);
/* With every shard in hand. One for each match. They last until the next call. */
const double *ranking_scores(struct ranking *ranking, const struct segment_matches *matches);
