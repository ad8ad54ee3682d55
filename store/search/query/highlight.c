#include "store/search/query/highlight.h"

#include "store/search/text/words.h"

struct word {
    struct str source, folded, stem;
    uint32_t position;
    bool is_marked;
};

struct page {
    const struct field *field;
    VEC(struct word) words;
};

static bool leaf_matches(const struct page *page, const struct node *leaf, const struct word *word) {
    if (!node_is_ranked(leaf) || !(leaf->texts >> page->field->text_number & 1)) return false;
    return pattern_matches(&leaf->pattern, word->folded) ||
           (leaf->stem.ptr && !page->field->is[FIELD_NOSTEM] &&
            (str_equal(leaf->stem, word->stem) || str_equal(leaf->stem, word->folded)));
}

static void mark_phrase_at(const struct page *page, const struct node *phrase, struct word *start) {
    struct word *word = start;
    for (const struct node *leaf = phrase->first; leaf; leaf = leaf->next, word++)
        if (word == page->words.items + page->words.count || !leaf_matches(page, leaf, word) ||
            word->position - start->position != leaf->offset - phrase->first->offset)
            return;
    while (start < word) start++->is_marked = true;
}

static void mark_words(const struct page *page, const struct node *node) {
    if (node->kind == NODE_PHRASE)
        VEC_EACH (word, &page->words) mark_phrase_at(page, node, word);
    else if (node->kind == NODE_WORD)
        VEC_EACH (word, &page->words) word->is_marked |= leaf_matches(page, node, word);
    else
        for (const struct node *child = node->first; child; child = child->next) mark_words(page, child);
}

void highlight(const struct highlighter *h, const struct field *field, struct str text, struct buf *out,
               size_t most) {
    struct page page = {field};
    struct arena arena = {0};
    struct words words;
    for (words_of(&words, text, &h->schema->stop_words); words_next(&words);) {
        struct str folded = text_copy(&arena, words.folded);
        *VEC_PUSH(&page.words) = (struct word){
            words.source, folded, text_copy(&arena, stem_of(h->stemmer, folded)), words.position};
    }
    mark_words(&page, h->query->root);

    const char *written = text.ptr;
    for (size_t i = 0; i < page.words.count && out->len <= most; i++) {
        const struct word *all = page.words.items;
        if (!all[i].is_marked) continue;
        const char *start = all[i].source.ptr, *end = start + all[i].source.len;
        /* Characters with nothing between them portion one pair of tags. */
        while (i + 1 < page.words.count && all[i + 1].is_marked && all[i + 1].source.ptr == end)
            end += all[++i].source.len;
        buf_append(out, (struct str){written, (size_t)(start - written)});
        buf_append(out, h->open);
        buf_append(out, (struct str){start, (size_t)(end - start)});
        buf_append(out, h->close);
        written = end;
    }
    buf_append(out, (struct str){written, (size_t)(text.ptr + text.len - written)});
    VEC_FREE(&page.words);
    arena_free(&arena);
}
