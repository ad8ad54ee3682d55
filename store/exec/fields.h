/* A name and its value, for a reply that is a map. */
#pragma once

#include "store/exec/reply.h"

static inline void reply_str_field(struct call *c, const char *name, struct str text) {
    reply_bulk(c, str_of(name));
    reply_bulk(c, text);
}

static inline void reply_text_field(struct call *c, const char *name, const char *text) {
    reply_str_field(c, name, str_of(text));
}

static inline void reply_int_field(struct call *c, const char *name, int64_t value) {
    reply_bulk(c, str_of(name));
    reply_int(c, value);
}
