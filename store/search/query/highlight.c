/* The postings say which words are in the field. Cutting all of a long text into words to find them would be
 * most of the work, so a substring search finds those in plain ASCII, and only the rest is cut. */
#include "store/search/query/highlight.h"

#include "store/search/text/words.h"

enum { SEARCHES_MAX = 16, BLOCK = 32 };

struct sought {
    struct str word;
    const struct node *phrase; /* That it may begin, or NULL. */
};

struct page {
    const struct highlighter *highlighter;
    const struct field *field;
    struct str text;
    VEC(struct sought) sought;
    VEC(struct str) phrase_words;
    char *marks; /* For each byte of the text: whether it is marked. A zero follows. */
};

static bool is_in_field(const struct page *page, const struct leaf_term *term) {
    const struct postings *list = &term->postings;
    uint64_t texts = term->texts & 1ULL << page->field->text_number;
    doc_id doc = page->highlighter->doc;
    for (uint32_t at = postings_seek(list, 0, doc); postings_are_at(list, at, doc); at++)
        if (posting_is_in(list->items[at], texts)) return true;
    return false;
}

static void list_sought(struct page *page, const struct node *node) {
    const struct node *phrase = node->kind == NODE_PHRASE ? node : NULL, *leaf = phrase ? node->first : node;
    if (node_is_ranked(leaf)) {
        for (const struct leaf_term *term = page->highlighter->matches->terms[leaf->leaf]; term;
             term = term->next)
            if (is_in_field(page, term)) *VEC_PUSH(&page->sought) = (struct sought){term->text, phrase};
    } else if (node->kind != NODE_NOT) {
        for (const struct node *child = node->first; child; child = child->next) list_sought(page, child);
    }
}

static struct str text_from(const struct page *page, const char *at) {
    return (struct str){at, (size_t)(page->text.ptr + page->text.len - at)};
}

static void mark(struct page *page, struct str word) {
    memset(page->marks + (word.ptr - page->text.ptr), true, word.len);
}

static void mark_phrase(struct page *page, const struct node *phrase, const char *start) {
    page->phrase_words.count = 0;
    struct words words;
    words_of(&words, text_from(page, start), &page->highlighter->schema->stop_words);
    for (const struct node *leaf = phrase->first; leaf; leaf = leaf->next) {
        if (!words_next(&words) || words.position != leaf->offset - phrase->first->offset ||
            !pattern_matches(&leaf->pattern, words.folded))
            return;
        *VEC_PUSH(&page->phrase_words) = words.source;
    }
    VEC_EACH (word, &page->phrase_words) mark(page, *word);
}

static void try_word(struct page *page, const struct words *words) {
    bool is_marked = false;
    VEC_EACH (sought, &page->sought) {
        if (!str_equal(sought->word, words->folded)) continue;
        if (sought->phrase) mark_phrase(page, sought->phrase, words->source.ptr);
        is_marked |= !sought->phrase;
    }
    if (is_marked) mark(page, words->source);
}

static bool is_odd(char c) { return (uint8_t)c >= 0x80 || c == '\\'; }
static bool is_letter(const char *at) { return words_run_len((struct str){at, 1}); }

/* The first byte that is not plain ASCII, or the end. */
static const char *find_odd(struct str text) {
    const char *at = text.ptr, *end = at + text.len;
    for (; end - at >= BLOCK; at += BLOCK) {
        uint8_t found = 0;
        for (int i = 0; i < BLOCK; i++) found |= is_odd(at[i]);
        if (found) break;
    }
    while (at < end && !is_odd(*at)) at++;
    return at;
}

/* Every word with an odd byte in it or just before it. */
static void try_odd_words(struct page *page, bool tries_all) {
    const char *end = page->text.ptr + page->text.len;
    struct words words;
    for (words_of(&words, page->text, NULL);;) {
        const char *at = tries_all ? words.at : find_odd(text_from(page, words.at));
        if (at == end) return;
        while (at > words.at && is_letter(at - 1)) at--;
        words.at = at;
        do {
            if (!words_next(&words)) return;
            try_word(page, &words);
        } while (find_odd(words.source) != words.at);
    }
}

static void try_plain_words(struct page *page) {
    const char *text = page->text.ptr;
    size_t len = page->text.len;
    char *lower = mem_realloc_buffer(NULL, len);
    for (size_t i = 0; i < len; i++) lower[i] = ascii_lower(text[i]);
    VEC_EACH (sought, &page->sought) {
        struct str word = sought->word;
        if (!word.len || find_odd(word) != word.ptr + word.len) continue;
        for (const char *at = lower; (at = memmem(at, (size_t)(lower + len - at), word.ptr, word.len));
             at++) {
            size_t i = (size_t)(at - lower);
            if (i && (is_letter(at - 1) || text[i - 1] == '\\' || (i > 1 && text[i - 2] == '\\'))) continue;
            struct words words;
            words_of(&words, text_from(page, text + i), NULL);
            if (words_next(&words)) try_word(page, &words);
        }
    }
    mem_free_buffer(lower);
}

/* Characters with nothing between them share one pair of tags. */
static void write_marked(const struct page *page, struct buf *out, size_t most) {
    const char *text = page->text.ptr, *marks = page->marks;
    size_t written = 0;
    for (const char *run;
         out->len <= most && (run = memchr(marks + written, true, page->text.len - written));) {
        size_t start = (size_t)(run - marks), len = strlen(run);
        buf_append(out, (struct str){text + written, start - written});
        buf_append(out, page->highlighter->open);
        buf_append(out, (struct str){text + start, len});
        buf_append(out, page->highlighter->close);
        written = start + len;
    }
    buf_append(out, text_from(page, text + written));
}

void highlight(const struct highlighter *h, const struct field *field, struct str text, struct buf *out,
               size_t most) {
    struct page page = {h, field, text};
    list_sought(&page, h->query->root);
    if (!page.sought.count) return buf_append(out, text);
    page.marks = memset(mem_realloc_buffer(NULL, text.len + 1), false, text.len + 1);
    try_odd_words(&page, page.sought.count > SEARCHES_MAX);
    if (page.sought.count <= SEARCHES_MAX) try_plain_words(&page);
    write_marked(&page, out, most);
    mem_free_buffer(page.marks);
    VEC_FREE(&page.sought);
    VEC_FREE(&page.phrase_words);
}
