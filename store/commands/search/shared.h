/* What the commands on search indexes share. */
#pragma once

#include "store/access/guard.h"
#include "store/exec/command.h"
#include "store/exec/reply.h"
#include "store/search/catalog.h"

#define ERR_UNKNOWN_INDEX "Unknown index name"
#define ERR_INDEX_FORBIDDEN "NOPERM User does not have the required permissions to query the index"

/* An index is for those who may read every key that it could hold. False, with the error sent, for others. */
static inline bool may_use_index(struct call *c, const struct schema *schema) {
    bool may = schema->prefixes.count || guard_may_read_under(c, STR(""));
    for (size_t i = 0; may && i < schema->prefixes.count; i++)
        may = guard_may_read_under(c, schema->prefixes.items[i]);
    if (!may) reply_error(c, ERR_INDEX_FORBIDDEN);
    return may;
}

/* By name or alias. NULL, with the error sent, if there is none or the caller may not use it. */
static inline struct search_index *arg_index(struct call *c, int at) {
    struct search_index *index = catalog_find(c->argv[at]);
    if (!index) reply_error(c, ERR_UNKNOWN_INDEX);
    return index && may_use_index(c, index->schema) ? index : NULL;
}

/* Sends it and frees it. */
static inline void reply_why(struct call *c, struct buf *why) {
    reply_error(c, why->ptr);
    buf_free(why);
}

#define SEARCH_COMMAND(id, ...) COMMAND(ft_##id, .span = SPAN_EVERYTHING, .acl = ACL_SEARCH, __VA_ARGS__)
