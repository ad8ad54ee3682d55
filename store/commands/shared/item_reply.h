/* Replies with what comes out of a packed value. */
#pragma once

#include "store/exec/reply.h"
#include "store/types/dict.h"
#include "store/types/packed.h"

static inline void reply_item(struct call *c, struct packed_item item) {
    if (item.ptr)
        reply_bulk(c, (struct str){item.ptr, item.len});
    else
        reply_bulk_int(c, item.number);
}

/* Makes room for a reply of nearly all of this dict, or NULL, in so many strings. Growing by doubling would
 * copy the reply, and fault in twice its pages (bench/run: SMEMBERS, large). */
static inline void reply_expect_dict(struct call *c, const struct dict *dict, size_t strings) {
    enum { FRAMING_BYTES = 7 }; /* Of a short bulk string. */
    if (!dict) return;
    size_t likely = dict->pool.bytes + strings * FRAMING_BYTES;
    if (likely < output_reply_max(c->out) / 2) output_reserve(c->out, likely);
}
