/* The postings say which words are in the field. Cutting all of a long text into words to find them would be
 * most of the work, so a substring search finds those in plain ASCII, and only the rest is cut. */
#include "store/search/query/highlight.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "store/search/text/words.h"

enum { SEARCHES_MAX = 16, BLOCK = 32, WORD_WORK = 8 };

typedef int8_t block __attribute__((vector_size(BLOCK), aligned(1), may_alias));

static ALWAYS_INLINE block block_at(const char *at) { return *(const block *)at; }

static ALWAYS_INLINE uint32_t top_bits(block bytes) {
#if defined(__AVX2__)
    return (uint32_t)_mm256_movemask_epi8((__m256i)bytes);
#else
    uint64_t words[BLOCK / 8];
    memcpy(words, &bytes, BLOCK);
    uint32_t bits = 0;
    if (words[0] | words[1] | words[2] | words[3])
        for (int i = 0; i < BLOCK; i++) bits |= (uint32_t)(bytes[i] < 0) << i;
    return bits;
#endif
}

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
    uint64_t *marks; /* A bit for each byte of the text, and a zero after them. */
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
            if (allowance_covers(page->highlighter->allowance, POSTINGS_WINDOW) && is_in_field(page, term))
                *VEC_PUSH(&page->sought) = (struct sought){term->text, phrase};
    } else if (node->kind != NODE_NOT) {
        for (const struct node *child = node->first; child; child = child->next) list_sought(page, child);
    }
}

static struct str text_from(const struct page *page, const char *at) {
    return (struct str){at, (size_t)(page->text.ptr + page->text.len - at)};
}

static void mark(struct page *page, struct str word) {
    for (size_t at = (size_t)(word.ptr - page->text.ptr), end = at + word.len; at < end; at++)
        page->marks[at / 64] |= 1ULL << at % 64;
}

static void mark_phrase(struct page *page, const struct node *phrase, const char *start) {
    page->phrase_words.count = 0;
    struct words words;
    words_of(&words, text_from(page, start), &page->highlighter->schema->stop_words);
    for (const struct node *leaf = phrase->first; leaf; leaf = leaf->next) {
        if (!allowance_covers(page->highlighter->allowance, WORD_WORK) || !words_next(&words) ||
            words.position != leaf->offset - phrase->first->offset ||
            !pattern_matches(&leaf->pattern, words.folded))
            return;
        *VEC_PUSH(&page->phrase_words) = words.source;
    }
    VEC_EACH (word, &page->phrase_words) mark(page, *word);
}

static void try_word(struct page *page, const struct words *words) {
    bool is_marked = false;
    if (!allowance_covers(page->highlighter->allowance, WORD_WORK + page->sought.count)) return;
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
    while (end - at >= BLOCK && !top_bits((block_at(at) < 0) | (block_at(at) == '\\'))) at += BLOCK;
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

/* Setting this bit makes a capital small, and never makes equal bytes differ. */
#define IS_LIKE(bytes, c) (((bytes) | 0x20) == (int8_t)((c) | 0x20))

static void try_plain_word_at(struct page *page, const char *at) {
    size_t before = (size_t)(at - page->text.ptr);
    if (before && (is_letter(at - 1) || at[-1] == '\\' || (before > 1 && at[-2] == '\\'))) return;
    struct words words;
    words_of(&words, text_from(page, at), NULL);
    if (is_letter(at) && words_next(&words)) try_word(page, &words);
}

/* Three of its bytes are compared at a block of places at once. */
static void try_plain_word(struct page *page, struct str word) {
    if (!word.len || word.len > page->text.len || find_odd(word) != word.ptr + word.len) return;
    const char *at = page->text.ptr, *end = at + page->text.len - word.len + 1;
    size_t middle = word.len / 2, last = word.len - 1;
    const char sample[] = {word.ptr[0], word.ptr[middle], word.ptr[last]};
    for (; end - at >= BLOCK; at += BLOCK) {
        uint32_t starts =
            top_bits(IS_LIKE(block_at(at), sample[0]) & IS_LIKE(block_at(at + middle), sample[1]) &
                     IS_LIKE(block_at(at + last), sample[2]));
        for (; UNLIKELY(starts); starts &= starts - 1) try_plain_word_at(page, at + __builtin_ctz(starts));
    }
    for (; at < end; at++)
        if (IS_LIKE(at[0], sample[0]) && IS_LIKE(at[last], sample[2])) try_plain_word_at(page, at);
}

/* The first byte from `at` that is marked, or that is not. The text's length if there is none. */
static size_t find_mark(const struct page *page, size_t at, bool is_marked) {
    for (; at < page->text.len; at = (at | 63) + 1) {
        uint64_t bits = (is_marked ? page->marks[at / 64] : ~page->marks[at / 64]) >> at % 64;
        if (bits) return at + (size_t)__builtin_ctzll(bits);
    }
    return page->text.len;
}

static size_t count_runs(const struct page *page) {
    size_t runs = 0;
    uint64_t carried = 0;
    for (size_t i = 0; i <= page->text.len / 64; carried = page->marks[i++] >> 63)
        runs += (size_t)__builtin_popcountll(page->marks[i] & ~(page->marks[i] << 1 | carried));
    return runs;
}

/* Characters with nothing between them share one pair of tags. */
static void write_marked(const struct page *page, struct output *out) {
    const struct highlighter *h = page->highlighter;
    struct str text = page->text;
    output_header(out, '$', text.len + count_runs(page) * (h->open.len + h->close.len));
    size_t written = 0;
    for (size_t start; !out->overflowed && (start = find_mark(page, written, true)) < text.len;) {
        output_raw(out, (struct str){text.ptr + written, start - written});
        written = find_mark(page, start, false);
        output_raw(out, h->open);
        output_raw(out, (struct str){text.ptr + start, written - start});
        output_raw(out, h->close);
    }
    output_raw(out, text_from(page, text.ptr + written));
    output_raw(out, STR("\r\n"));
}

void highlight(const struct highlighter *h, const struct field *field, struct str text, struct output *out) {
    struct page page = {h, field, text};
    if (allowance_covers(h->allowance, h->query->leaf_count + text.len / BLOCK))
        list_sought(&page, h->query->root);
    if (!page.sought.count) return output_bulk(out, text);
    size_t marks_size = (text.len / 64 + 1) * sizeof *page.marks;
    page.marks = memset(mem_realloc_buffer(NULL, marks_size), 0, marks_size);
    bool searches = page.sought.count <= SEARCHES_MAX;
    try_odd_words(&page, !searches);
    for (size_t i = 0; searches && i < page.sought.count; i++)
        try_plain_word(&page, page.sought.items[i].word);
    write_marked(&page, out);
    mem_free_buffer(page.marks);
    VEC_FREE(&page.sought);
    VEC_FREE(&page.phrase_words);
}
