/* Doubles as decimal text, by Redis's rules. */
#pragma once

#include "core/base/str.h"

enum { DOUBLE_TEXT_MAX = 32 };

/* All of the text is a number as strtod() knows them, infinities and hexadecimal included. Refuses NaN,
 * a leading space, and what is too large or too small to be told from infinity or zero. */
bool parse_double(struct str text, double *value);
/* For the ends of a score range. Refuses only NaN and trailing text; an empty text is zero. */
bool parse_double_leniently(struct str text, double *value);
/* Writes at most DOUBLE_TEXT_MAX bytes, without a NUL, and returns how many. They parse back exactly. */
size_t format_double(char *out, double value);
/* The same with seventeen significant digits, as "%.17g" has it. */
size_t format_double_fully(char *out, double value);

/* A number's text, alive until the end of the enclosing block. */
#define DOUBLE_STR(value) double_str_in((char[DOUBLE_TEXT_MAX]){0}, value)
static inline struct str double_str_in(char *space, double value) {
    return (struct str){space, format_double(space, value)};
}

/* Whether the value is a whole number within 2^62 of zero. Negative zero counts, and gives 0. */
static inline bool double_as_int64(double value, int64_t *whole) {
    if (!(__builtin_fabs(value) <= 0x1p62)) return false;
    *whole = (int64_t)value;
    return (double)*whole == value;
}
