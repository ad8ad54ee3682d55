/* Reads the keyword-led arguments of a definition or a query. A function that fails says why, and returns
 * false. Nothing is replied, so any shard may read them. */
#pragma once

#include "core/base/buf.h"

struct str_list {
    const struct str *items;
    size_t count;
};

struct reader {
    const struct str *argv;
    int argc, at;
    struct buf *why;
    const char *option; /* The latest keyword taken. */
};

static inline bool reader_has_more(const struct reader *r) { return r->at < r->argc; }
/* Moves past the next argument if it is this keyword. */
bool reader_take(struct reader *r, const char *keyword);

bool reader_text(struct reader *r, struct str *text);
bool reader_int(struct reader *r, int64_t min, int64_t max, int64_t *value);
bool reader_double(struct reader *r, double min, double max, double *value);
/* A count, and that many arguments. */
bool reader_list(struct reader *r, struct str_list *list);
/* The same, to be read in turn. */
bool reader_nested(struct reader *r, struct reader *nested);

PRINTF_LIKE(2) bool reader_fail(struct reader *r, const char *format, ...);
/* Both fail, naming a word: the next argument, or this one. */
bool reader_refuse_next(struct reader *r);
bool reader_refuse(struct reader *r, const char *what, struct str word);

/* The arguments of a "%.*s" conversion that repeats a client's text. */
#define QUOTED(text) STR_FMT(str_head(text, 128))
