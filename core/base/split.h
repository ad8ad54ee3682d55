#pragma once

#include "core/base/str.h"

/* Takes the text before the separator, and the separator. After the last piece, rest->ptr is NULL. */
static inline struct str str_take_until(struct str *rest, char separator) {
    const char *end = rest->len ? memchr(rest->ptr, separator, rest->len) : NULL;
    struct str piece = {rest->ptr, end ? (size_t)(end - rest->ptr) : rest->len};
    *rest = end ? (struct str){end + 1, rest->len - piece.len - 1} : (struct str){0};
    return piece;
}
