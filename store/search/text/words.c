#include "store/search/text/words.h"

#include <utf8proc.h>

#include "core/base/hash.h"

enum char_class { SEPARATOR, PLAIN, CAPITAL, ESCAPE, WIDE, LONER };

/* One character may decompose into 18, from 3 bytes. */
enum { FOLDED_CHARS_MAX = WORD_MAX * 6 + 1 };

static const uint8_t byte_classes[256] = {
    ['0' ... '9'] = PLAIN,   ['a' ... 'z'] = PLAIN, ['_'] = PLAIN,
    ['A' ... 'Z'] = CAPITAL, ['\\'] = ESCAPE,       [128 ... 255] = WIDE};

int32_t text_take_char(struct str *text) {
    int32_t code = (uint8_t)text->ptr[0];
    utf8proc_ssize_t len = 1;
    if (code >= 0x80) len = utf8proc_iterate((const uint8_t *)text->ptr, (utf8proc_ssize_t)text->len, &code);
    if (len < 0) code = -(int32_t)(uint8_t)text->ptr[0], len = 1;
    text->ptr += len;
    text->len -= (size_t)len;
    return code;
}

static bool is_common_ideograph(int32_t code) { return code >= 0x4e00 && code <= 0x9fff; }

static bool is_written_without_spaces(int32_t code) {
    return (code >= 0x3005 && code <= 0x312f) || (code >= 0x31f0 && code <= 0x4dbf) ||
           (code >= 0xf900 && code <= 0xfaff) || (code >= 0x20000 && code <= 0x3ffff);
}

static enum char_class class_of_wide(int32_t code) {
    if (code < 0) return WIDE;
    if (is_common_ideograph(code)) return LONER;
    if (code >= 0xfe00 && code <= 0xfe0f) return SEPARATOR; /* These only choose a glyph. */
    utf8proc_category_t category = utf8proc_category(code);
    if (category == UTF8PROC_CATEGORY_SO && code >= 0x2600) return LONER;
    if (category > UTF8PROC_CATEGORY_NO) return SEPARATOR;
    return is_written_without_spaces(code) ? LONER : WIDE;
}

static ALWAYS_INLINE enum char_class classify(const char *at, const char *end, size_t *len) {
    enum char_class class = byte_classes[(uint8_t)*at];
    *len = 1;
    if (LIKELY(class < ESCAPE)) return class;
    if (class == ESCAPE) {
        if (at + 1 == end || (uint8_t)at[1] >= 0x80) return SEPARATOR;
        *len = 2;
        return ESCAPE;
    }
    struct str rest = {at, (size_t)(end - at)};
    class = class_of_wide(text_take_char(&rest));
    *len = (size_t)(rest.ptr - at);
    return class;
}

size_t words_run_len(struct str text) {
    size_t at = 0, len;
    while (at < text.len && classify(text.ptr + at, text.ptr + text.len, &len) != SEPARATOR) at += len;
    return at;
}

static struct str head_of_whole_chars(struct str text) {
    if (text.len <= WORD_MAX) return text;
    size_t len = WORD_MAX;
    while (len > WORD_MAX - 3 && (text.ptr[len] & 0xc0) == 0x80) len--;
    return (struct str){text.ptr, len};
}

/* Of at most WORD_MAX bytes. */
static struct str fold_piece(struct str piece, int32_t room[FOLDED_CHARS_MAX]) {
    const utf8proc_option_t options =
        UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD;
    utf8proc_ssize_t count = utf8proc_decompose((const uint8_t *)piece.ptr, (utf8proc_ssize_t)piece.len, room,
                                                FOLDED_CHARS_MAX - 1, options);
    char *bytes = (char *)room;
    if (count >= 0 && count < FOLDED_CHARS_MAX && (count = utf8proc_reencode(room, count, options)) >= 0)
        return (struct str){bytes, (size_t)count};
    for (size_t i = 0; i < piece.len; i++) bytes[i] = ascii_lower(piece.ptr[i]);
    return (struct str){bytes, piece.len};
}

struct str text_fold(struct str text, struct buf *room) {
    unsigned classes = 0;
    for (size_t i = 0; i < text.len; i++) classes |= 1U << byte_classes[(uint8_t)text.ptr[i]];
    if (!(classes & (1U << CAPITAL | 1U << WIDE))) return text;
    room->len = 0;
    if (!(classes & 1U << WIDE)) {
        char *lower = buf_reserve(room, text.len);
        for (size_t i = 0; i < text.len; i++) lower[i] = ascii_lower(text.ptr[i]);
        return (struct str){lower, text.len};
    }
    /* In pieces, because putting a run of marks in order takes quadratic time. */
    while (text.len) {
        int32_t chars[FOLDED_CHARS_MAX];
        struct str piece = head_of_whole_chars(text);
        buf_append(room, fold_piece(piece, chars));
        text = (struct str){text.ptr + piece.len, text.len - piece.len};
    }
    return buf_str(room);
}

static bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

struct str text_without_blanks(struct str text) {
    while (text.len && is_blank(text.ptr[0])) text.ptr++, text.len--;
    while (text.len && is_blank(text.ptr[text.len - 1])) text.len--;
    return text;
}

static struct str fold_word(struct words *words, unsigned classes) {
    struct str word = head_of_whole_chars(words->source), rest = word;
    if (classes == 1U << PLAIN || (words->stands_alone && is_common_ideograph(text_take_char(&rest))))
        return word;
    size_t len = 0;
    for (size_t i = 0; i < word.len; i++) {
        i += word.ptr[i] == '\\' && i + 1 < word.len;
        words->room[len++] = ascii_lower(word.ptr[i]);
    }
    word = (struct str){words->room, len};
    if (classes < 1U << WIDE) return word;
    int32_t chars[FOLDED_CHARS_MAX];
    word = head_of_whole_chars(fold_piece(word, chars));
    return (struct str){memcpy(words->room, word.ptr, word.len), word.len};
}

static bool cut_word(struct words *words) {
    const char *at = words->at, *end = words->end;
    size_t len;
    enum char_class class;
    bool punctuated = false;
    for (;; at += len) {
        if (at == end) return false;
        if ((class = classify(at, end, &len)) != SEPARATOR) break;
        punctuated |= !is_blank(*at);
    }
    /* Where there are no spaces, punctuation is all that keeps two words from reading as one. */
    words->next_position += punctuated && class == LONER && words->stands_alone;
    words->stands_alone = class == LONER;

    const char *start = at;
    unsigned classes = 0;
    do {
        classes |= 1U << class;
        at += len;
    } while (!words->stands_alone && at < end && (class = classify(at, end, &len)) != SEPARATOR &&
             class != LONER);
    words->at = at;
    words->source = (struct str){start, (size_t)(at - start)};
    words->folded = fold_word(words, classes);
    return true;
}

bool words_next(struct words *words) {
    while (cut_word(words)) {
        words->hash = hash_bytes(words->folded);
        if (words->stop_words && dict_find(words->stop_words, words->folded, words->hash).ref != REF_NONE)
            continue;
        words->position = words->next_position++;
        return true;
    }
    return false;
}
