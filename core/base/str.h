/* Borrowed bytes, passed by value. Binary-safe; there is no terminating NUL. */
#pragma once

#include <string.h>

#include "core/base/base.h"

struct str {
    const char *ptr;
    size_t len;
};

/* For static tables. */
#define STR_INIT(literal)                                                                                    \
    { "" literal, sizeof(literal) - 1 }
#define STR(literal) ((struct str)STR_INIT(literal))
/* The arguments of a "%.*s" conversion. */
#define STR_FMT(s) (int)(s).len, (s).ptr

static inline struct str str_of(const char *text) { return (struct str){text, strlen(text)}; }
static inline struct str str_head(struct str s, size_t most) { return (struct str){s.ptr, MIN(s.len, most)}; }
/* Without its first `len` bytes, which it must have. */
static inline struct str str_after(struct str s, size_t len) {
    return (struct str){s.ptr + len, s.len - len};
}

/* Most keys and values are so short that calling the C library costs more than the work. These two
 * cover such lengths with a pair of overlapping words (bench/run: GET and SET). */
static ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t len) {
    char *t = (char *)to;
    const char *f = (const char *)from;
    if (len - 8 <= 8) {
        memcpy(t, f, 8);
        memcpy(t + len - 8, f + len - 8, 8);
    } else if (len - 16 <= 16) {
        memcpy(t, f, 16);
        memcpy(t + len - 16, f + len - 16, 16);
    } else if (len) {
        memcpy(t, f, len);
    }
}

static ALWAYS_INLINE bool ends_are_equal(struct str a, struct str b, size_t width) {
    size_t tail = a.len - width;
    return memcmp(a.ptr, b.ptr, width) == 0 && memcmp(a.ptr + tail, b.ptr + tail, width) == 0;
}

static ALWAYS_INLINE bool str_equal(struct str a, struct str b) {
    if (a.len != b.len) return false;
    if (a.len - 8 <= 8) return ends_are_equal(a, b, 8);
    if (a.len - 4 < 4) return ends_are_equal(a, b, 4);
    return memcmp(a.ptr, b.ptr, a.len) == 0;
}

static inline bool str_starts_with(struct str text, struct str prefix) {
    return str_equal(str_head(text, prefix.len), prefix);
}

/* Bytewise order, in which a prefix comes first. */
static inline int str_compare(struct str a, struct str b) {
    int order = memcmp(a.ptr, b.ptr, MIN(a.len, b.len));
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static inline char ascii_lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c); }

static inline bool str_equal_nocase(struct str a, struct str b) {
    if (a.len != b.len) return false;
    for (size_t i = 0; i < a.len; i++)
        if (ascii_lower(a.ptr[i]) != ascii_lower(b.ptr[i])) return false;
    return true;
}

/* Whether s is this keyword, in any letter case. */
#define STR_IS(s, literal) str_equal_nocase(s, STR(literal))
