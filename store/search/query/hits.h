/* The first so many matches of all shards, by score or by a field. Equals go by their keys. */
#pragma once

#include "store/search/query/best.h"
#include "store/search/query/rank.h"

struct hit {
    uint64_t rank;     /* Lower is earlier. Between equal ones the text decides. */
    uint64_t key_head; /* Of what follows the start that all keys share. */
    struct str key;    /* Until it is chosen, `ptr` is NULL unless a tie needed it. */
    const struct portion *portion;
    const struct segment_matches *matches;
    doc_id doc;
    double score, number;
    struct str text; /* `ptr` is NULL if it is not sorted by a text, or has none. */
    struct buf room;
};

struct hit_order {
    const struct field *field; /* NULL: by score. */
    bool is_descending;
};

/* `ranking` is NULL if scores are not needed. The hits from `first` to `wanted` are in their places in
 * `items`, until hits_free(). */
struct best hits_choose(const struct matches *by_shard, int count, struct ranking *ranking,
                        const struct hit_order *order, size_t first, size_t wanted, int64_t now_ms,
                        struct arena *arena);
void hits_free(struct best *hits);
