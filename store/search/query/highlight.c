/* The postings say which words are in the field. Cutting all of a long text into words to find them would be
 * most of the work, so a substring search finds those in plain ASCII, and only the rest is cut. */
#include "store/search/query/highlight.h"

#include <stdlib.h>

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
    VEC(struct str) marks;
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

static void mark_phrase(struct page *page, const struct node *phrase, const char *start) {
    size_t before = page->marks.count;
    struct words words;
    words_of(&words, text_from(page, start), &page->highlighter->schema->stop_words);
    for (const struct node *leaf = phrase->first; leaf; leaf = leaf->next) {
        if (!words_next(&words) || words.position != leaf->offset - phrase->first->offset ||
            !pattern_matches(&leaf->pattern, words.folded)) {
            page->marks.count = before;
            return;
        }
        *VEC_PUSH(&page->marks) = words.source;
    }
}

static void try_word(struct page *page, const struct words *words) {
    bool is_marked = false;
    VEC_EACH (sought, &page->sought) {
        if (!str_equal(sought->word, words->folded)) continue;
        if (sought->phrase) mark_phrase(page, sought->phrase, words->source.ptr);
        is_marked |= !sought->phrase;
    }
    if (is_marked) *VEC_PUSH(&page->marks) = words->source;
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

static int by_start(const void *first, const void *second) {
    const struct str *a = first, *b = second;
    return (a->ptr > b->ptr) - (a->ptr < b->ptr);
}

void highlight(const struct highlighter *h, const struct field *field, struct str text, struct buf *out,
               size_t most) {
    struct page page = {h, field, text};
    list_sought(&page, h->query->root);
    if (page.sought.count) try_odd_words(&page, page.sought.count > SEARCHES_MAX);
    if (page.sought.count && page.sought.count <= SEARCHES_MAX) try_plain_words(&page);
    struct str *marks = page.marks.items;
    if (page.marks.count) qsort(marks, page.marks.count, sizeof *marks, by_start);

    const char *written = text.ptr;
    for (size_t i = 0; i < page.marks.count && out->len <= most;) {
        const char *start = marks[i].ptr, *end = start;
        /* Characters with nothing between them share one pair of tags. */
        for (; i < page.marks.count && marks[i].ptr <= end; i++) end = MAX(end, marks[i].ptr + marks[i].len);
        buf_append(out, (struct str){written, (size_t)(start - written)});
        buf_append(out, h->open);
        buf_append(out, (struct str){start, (size_t)(end - start)});
        buf_append(out, h->close);
        written = end;
    }
    buf_append(out, text_from(&page, written));
    VEC_FREE(&page.sought);
    VEC_FREE(&page.marks);
}
