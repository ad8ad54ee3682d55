#include "core/resp/words.h"

#include "core/base/hex.h"

struct splitter {
    const char *at, *end;
    char *out; /* Unquoting never lengthens a word, so all of them fit in a copy of the line. */
};

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/* Form feed and vertical tab are skipped before a word, but do not end one. */
static bool ends_bare_word(char c) { return is_space(c) && c != '\f' && c != '\v'; }

static int hex_value(char c) {
    if (c >= '0' && c <= '9') return c - '0';
    c = ascii_lower(c);
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* After a backslash inside double quotes. At least one byte is left. */
static char take_escape(struct splitter *s) {
    char c = *s->at++;
    switch (c) {
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'b': return '\b';
    case 'a': return '\a';
    case 'x':
        if (s->end - s->at < 2 || hex_value(s->at[0]) < 0 || hex_value(s->at[1]) < 0) return c;
        s->at += 2;
        return (char)(hex_value(s->at[-2]) * 16 + hex_value(s->at[-1]));
    default: return c;
    }
}

static bool take_quoted(struct splitter *s, char quote) {
    while (s->at < s->end) {
        char c = *s->at++;
        if (c == quote) return s->at == s->end || is_space(*s->at);
        if (c == '\\' && s->at < s->end) {
            if (quote == '"')
                c = take_escape(s);
            else if (*s->at == '\'')
                c = *s->at++;
        }
        *s->out++ = c;
    }
    return false;
}

static bool take_word(struct splitter *s) {
    while (s->at < s->end && !ends_bare_word(*s->at)) {
        char c = *s->at++;
        if (c == '"' || c == '\'') return take_quoted(s, c);
        *s->out++ = c;
    }
    return true;
}

/* Counts the words, and stores them too unless `words` is NULL. -1 if the quoting is bad. */
static int split(struct splitter s, struct str *words) {
    for (int count = 0;; count++) {
        while (s.at < s.end && is_space(*s.at)) s.at++;
        if (s.at == s.end) return count;
        const char *start = s.out;
        if (!take_word(&s)) return -1;
        if (words) words[count] = (struct str){start, (size_t)(s.out - start)};
    }
}

bool words_split(struct str line, struct arena *arena, struct str **words, int *count) {
    struct splitter s = {line.ptr, line.ptr + line.len, arena_alloc(arena, line.len + 1)};
    *count = split(s, NULL);
    if (*count < 0) return false;
    *words = arena_alloc(arena, ((size_t)*count + 1) * sizeof **words);
    split(s, *words);
    return true;
}

void words_quote(struct buf *out, struct str word) {
    bool plain = word.len > 0;
    for (size_t i = 0; i < word.len; i++)
        plain &= word.ptr[i] > ' ' && word.ptr[i] <= '~' && !strchr("\"'\\", word.ptr[i]);
    if (plain) {
        buf_append(out, word);
        return;
    }
    buf_append(out, STR("\""));
    for (size_t i = 0; i < word.len; i++) {
        unsigned char c = (unsigned char)word.ptr[i];
        if (c < ' ' || c == 0x7f)
            buf_printf(out, "\\x%02x", c);
        else
            buf_printf(out, "%s%c", c == '"' || c == '\\' ? "\\" : "", c);
    }
    buf_append(out, STR("\""));
}

void words_show(struct buf *out, struct str word) {
    static const char named[] = "\\\"\n\r\t\a\b", names[] = "\\\"nrtab";
    char *at = buf_reserve(out, 4 * word.len + 2);
    *at++ = '"';
    for (size_t i = 0; i < word.len; i++) {
        unsigned char c = (unsigned char)word.ptr[i];
        if (c >= ' ' && c <= '~' && c != '"' && c != '\\') {
            *at++ = (char)c;
            continue;
        }
        const char *name = memchr(named, c, sizeof named - 1);
        *at++ = '\\';
        *at++ = (char)(name ? names[name - named] : 'x');
        if (name) continue;
        hex_encode(at, &c, 1);
        at += 2;
    }
    *at++ = '"';
    out->len = (size_t)(at - out->ptr);
}
