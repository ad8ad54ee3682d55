#include "core/base/fold.h"

#include <utf8proc.h>

enum { FOLDED_CHARACTERS_MAX = 3 };

/* The length of the character at this offset, or a negative number. */
static ptrdiff_t decode(struct str text, size_t at, int32_t *character) {
    return utf8proc_iterate((const uint8_t *)text.ptr + at, (ptrdiff_t)(text.len - at), character);
}

struct str fold_case(char *out, struct str text) {
    char *end = out;
    for (size_t at = 0; at < text.len;) {
        int32_t character, folded[FOLDED_CHARACTERS_MAX];
        ptrdiff_t len = text.ptr[at] & 0x80 ? decode(text, at, &character) : 0;
        if (len <= 0) {
            *end++ = ascii_lower(text.ptr[at++]);
            continue;
        }
        ptrdiff_t count =
            utf8proc_decompose_char(character, folded, FOLDED_CHARACTERS_MAX, UTF8PROC_CASEFOLD, NULL);
        for (ptrdiff_t i = 0; i < MIN(count, (ptrdiff_t)FOLDED_CHARACTERS_MAX); i++)
            end += utf8proc_encode_char(folded[i], (uint8_t *)end);
        at += (size_t)len;
    }
    return (struct str){out, (size_t)(end - out)};
}

bool utf8_is_valid(struct str text) {
    for (size_t at = 0; at < text.len;) {
        int32_t character;
        ptrdiff_t len = text.ptr[at] & 0x80 ? decode(text, at, &character) : 1;
        if (len <= 0) return false;
        at += (size_t)len;
    }
    return true;
}
