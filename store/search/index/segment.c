#include "store/search/index/segment.h"

#include "core/base/hash.h"
#include "store/search/text/words.h"

enum {
    DOCS_MAX = UINT16_MAX,
    BULK_MAX = 4 << 20,
    EMPTY_DOC_BULK = 16,
    WASTE_MIN = 4096,
};

void segment_widen(struct segment *segment, const struct schema *schema) {
    while (segment->columns.count < schema->fields.count) {
        struct column *column = VEC_PUSH(&segment->columns);
        *column = (struct column){0};
        lexicon_init(&column->tags);
        dict_init(&column->texts);
    }
}

struct segment *segment_new(const struct schema *schema) {
    struct segment *segment = mem_zalloc(sizeof *segment);
    lexicon_init(&segment->words);
    segment_widen(segment, schema);
    return segment;
}

bool segment_free_some(void *item) {
    struct segment *segment = item;
    for (; segment->columns.count; segment->columns.count--) {
        struct column *column = &segment->columns.items[segment->columns.count - 1];
        if (!lexicon_free_some(&column->tags) || !dict_free_some(&column->texts)) return false;
        numbers_free(&column->numbers);
        numbers_free(&column->longitudes);
        VEC_FREE(&column->text_refs);
    }
    if (!lexicon_free_some(&segment->words)) return false;
    VEC_FREE(&segment->columns);
    VEC_FREE(&segment->docs);
    mem_free(segment->live.words);
    mem_free(segment);
    return true;
}

size_t segment_bytes(const struct segment *segment) {
    size_t bytes = sizeof *segment + lexicon_bytes(&segment->words) +
                   segment->docs.capacity * sizeof(struct segment_doc) + segment->docs.count / 8;
    VEC_EACH (column, &segment->columns)
        bytes += sizeof *column + lexicon_bytes(&column->tags) + numbers_bytes(&column->numbers) +
                 numbers_bytes(&column->longitudes) + dict_bytes(&column->texts) +
                 column->text_refs.capacity * sizeof(uint32_t);
    return bytes;
}

bool segment_is_full(const struct segment *segment) {
    return segment->docs.count == DOCS_MAX || segment->bulk >= BULK_MAX;
}

bool segment_is_wasteful(const struct segment *segment, unsigned share) {
    uint64_t waste = segment->bulk - segment->live_bulk;
    return waste >= WASTE_MIN && waste * share >= segment->bulk;
}

static uint32_t add_words(struct segment *segment, const struct schema *schema, uint32_t posting,
                          struct str text, struct sb_stemmer *stemmer) {
    uint32_t count = 0;
    struct words words;
    for (words_of(&words, text, &schema->stop_words); words_next(&words); count++) {
        uint32_t position = MIN(words.position, (uint32_t)POSITION_MAX),
                 high = position >> POSTING_POSITION_BITS;
        if (UNLIKELY(high))
            lexicon_add(&segment->words, words.folded, words.hash,
                        posting_of(posting_doc(posting), POSTING_HIGH, high), stemmer);
        lexicon_add(&segment->words, words.folded, words.hash, posting | posting_of(0, 0, position), stemmer);
    }
    return count;
}

static void add_tags(struct column *column, const struct field *field, doc_id doc, struct str text,
                     struct buf *room) {
    for (const char *at = text.ptr, *end = at + text.len; at < end;) {
        const char *separator = memchr(at, field->separator, (size_t)(end - at));
        struct str tag = text_without_blanks((struct str){at, (size_t)((separator ? separator : end) - at)});
        if (!field->is[FIELD_CASESENSITIVE]) tag = text_fold(tag, room);
        if (tag.len) lexicon_add(&column->tags, tag, hash_bytes(tag), posting_of(doc, 0, 0), NULL);
        at = separator ? separator + 1 : end;
    }
}

static void add_sortable(struct column *column, doc_id doc, struct str text, struct buf *room) {
    uint64_t hash = hash_bytes(text);
    struct dict_item item = dict_find(&column->texts, text, hash);
    if (item.ref == REF_NONE) {
        struct str folded = text_fold(text, room);
        item = dict_add(&column->texts, text, hash, str_equal(folded, text) ? 0 : folded.len);
        copy_bytes(item.value, folded.ptr, item.value_len);
    }
    while (column->text_refs.count < doc) *VEC_PUSH(&column->text_refs) = REF_NONE;
    *VEC_PUSH(&column->text_refs) = item.ref;
}

struct str segment_text(const struct segment *segment, const struct field *field, doc_id doc, bool folded) {
    const struct column *column = &segment->columns.items[field->number];
    if (doc >= column->text_refs.count || column->text_refs.items[doc] == REF_NONE) return (struct str){0};
    struct dict_item item = dict_at(&column->texts, column->text_refs.items[doc]);
    return folded && item.value_len ? (struct str){item.value, item.value_len} : item.key;
}

void segment_set_numbers(struct segment *segment, const struct schema *schema,
                         const struct document *document, doc_id doc) {
    VEC_EACH (field, &schema->fields) {
        struct column *column = &segment->columns.items[field->number];
        const struct field_value *value = &document->values.items[field->number];
        if (field->kind >= FIELD_NUMERIC) numbers_set(&column->numbers, doc, value->number);
        if (field->kind == FIELD_GEO) numbers_set(&column->longitudes, doc, value->longitude);
    }
}

static void add_live(struct docset *live, doc_id doc) {
    if (doc % 64 == 0) {
        if (!(live->word_count & (live->word_count - 1)))
            live->words = mem_realloc(live->words, MAX(2 * live->word_count, 1U) * sizeof *live->words);
        live->words[live->word_count++] = 0;
    }
    docset_add_if(live, doc, true);
    live->count++;
}

doc_id segment_add(struct segment *segment, const struct schema *schema, const struct document *document,
                   uint32_t key_ref, struct sb_stemmer *stemmer) {
    doc_id doc = (doc_id)segment->docs.count;
    uint32_t length = 0;
    uint64_t copied_bytes = 0;
    struct buf room = {0};
    VEC_EACH (field, &schema->fields) {
        struct column *column = &segment->columns.items[field->number];
        struct str text = document->values.items[field->number].text;
        if (!text.ptr || field->kind >= FIELD_NUMERIC) continue;
        if (field->is[FIELD_SORTABLE] || field->kind == FIELD_TAG) copied_bytes += text.len;
        if (field->is[FIELD_SORTABLE]) add_sortable(column, doc, text, &room);
        if (field->is[FIELD_NOINDEX]) continue;
        if (field->kind == FIELD_TAG)
            add_tags(column, field, doc, text, &room);
        else
            length +=
                add_words(segment, schema, posting_of(doc, (uint32_t)field->text_number, 0), text, stemmer);
    }
    buf_free(&room);
    segment_set_numbers(segment, schema, document, doc);
    uint32_t bulk =
        (uint32_t)MIN(EMPTY_DOC_BULK + length + copied_bytes / sizeof(uint32_t), (uint64_t)UINT32_MAX);
    *VEC_PUSH(&segment->docs) = (struct segment_doc){key_ref, length, bulk};
    add_live(&segment->live, doc);
    segment->bulk += bulk;
    segment->live_bulk += bulk;
    segment->live_length += length;
    return doc;
}

void segment_delete(struct segment *segment, doc_id doc) {
    docset_remove(&segment->live, doc);
    segment->live.count--;
    segment->live_bulk -= segment->docs.items[doc].bulk;
    segment->live_length -= segment->docs.items[doc].length;
}
