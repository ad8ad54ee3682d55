/* Unicode case folding of UTF-8 text. */
#pragma once

#include "core/base/str.h"

/* Folding makes a text at most this many times as long. */
enum { FOLD_GROWTH_MAX = 3 };

/* Full folding, so "Straße" becomes "strasse". Bytes that are not UTF-8 pass unchanged. `out` has room for
 * FOLD_GROWTH_MAX * text.len bytes. Returns the part of it that was written. */
struct str fold_case(char *out, struct str text);
bool utf8_is_valid(struct str text);
