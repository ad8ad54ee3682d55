/* The server's search indexes, which cover database 0, and their aliases.
 * They change only with every shard in hand, so the holder of any shard may read them. */
#pragma once

#include "store/search/index/portion.h"

struct search_index {
    struct schema *schema;
    VEC(struct buf) aliases;
    atomic_int unready_count;   /* Of its portions. */
    struct portion *portions[]; /* By shard. */
};

/* NULL if there is none. */
struct search_index *catalog_find(struct str name_or_alias);
struct search_index *catalog_find_alias(struct str alias);
size_t catalog_count(void);
struct search_index *catalog_at(size_t i);

/* Both take the schema over, and index the existing keys: in slices, if there are many. */
void catalog_add(struct schema *schema, int64_t now_ms);
void catalog_widen(struct search_index *index, struct schema *schema, int64_t now_ms);
/* It can no longer be found, and hears of no more writes. The caller frees it. */
void catalog_withdraw(struct search_index *index);
void search_index_free(struct search_index *index);
/* With that shard in hand: its portion, with every write up to now and without what has expired. */
struct portion *catalog_ready_portion(struct search_index *index, int shard, int64_t now_ms);
void catalog_add_alias(struct search_index *index, struct str alias);
void catalog_remove_alias(struct str alias);
