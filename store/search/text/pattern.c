#include "store/search/text/pattern.h"

#include "core/base/fold.h"
#include "store/search/text/words.h"

bool fuzzy_init(struct fuzzy *fuzzy, struct str word, int distance) {
    *fuzzy = (struct fuzzy){distance};
    while (word.len) {
        if (fuzzy->char_count == FUZZY_CHARS_MAX) return false;
        int32_t code = fuzzy->chars[fuzzy->char_count++] = text_take_char(&word);
        if ((uint32_t)code < 128) fuzzy->places_of_ascii[code] |= 1ULL << fuzzy->char_count;
    }
    return true;
}

static uint64_t take_places(const struct fuzzy *fuzzy, struct str *text) {
    if (LIKELY((uint8_t)text->ptr[0] < 128))
        return text->len--, fuzzy->places_of_ascii[(uint8_t)*text->ptr++];
    int32_t code = text_take_char(text);
    uint64_t places = 0;
    for (int i = 0; i < fuzzy->char_count; i++) places |= (uint64_t)(fuzzy->chars[i] == code) << (i + 1);
    return places;
}

/* Bit i of states[e]: the text so far is within e edits of the pattern's first i characters. Returns the last
 * of them, and stops reading when that is empty. */
static uint64_t run(const struct fuzzy *fuzzy, struct str *text) {
    uint64_t states[FUZZY_DISTANCE_MAX + 1] = {1, 3, 7, 15}, all = (2ULL << fuzzy->char_count) - 1;
    while (text->len && states[fuzzy->distance]) {
        uint64_t places = take_places(fuzzy, text), fewer_edits = 0;
        for (int edits = 0; edits <= fuzzy->distance; edits++) {
            uint64_t old = states[edits];
            states[edits] = ((old << 1 & places) | fewer_edits) & all;
            fewer_edits = old | old << 1 | states[edits] << 1;
        }
    }
    return states[fuzzy->distance];
}

size_t fuzzy_dead_end(const struct fuzzy *fuzzy, struct str text) {
    struct str rest = text;
    if (run(fuzzy, &rest)) return 0;
    /* A stray byte may be the start of a character that the text has cut in two. */
    struct str start = str_head(text, text.len - rest.len);
    return (uint8_t)start.ptr[start.len - 1] < 0x80 || utf8_is_valid(start) ? start.len : 0;
}

bool pattern_matches(const struct pattern *pattern, struct str word) {
    struct str text = pattern->text;
    switch (pattern->kind) {
    case PATTERN_EXACT: return str_equal(word, text);
    case PATTERN_PREFIX: return str_equal(str_head(word, text.len), text);
    case PATTERN_SUFFIX:
        return word.len >= text.len &&
               str_equal((struct str){word.ptr + word.len - text.len, text.len}, text);
    case PATTERN_INFIX: return memmem(word.ptr, word.len, text.ptr, text.len);
    default: return run(pattern->fuzzy, &word) >> pattern->fuzzy->char_count & 1;
    }
}
