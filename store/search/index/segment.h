/* A small index of its own, over at most 65,535 documents. That bounds every block that has to grow or be
 * freed, and makes a set of documents a short bitmap. A document is only ever added at the end, and deleting
 * it leaves its postings: they go when the whole segment does. */
#pragma once

#include "store/search/index/document.h"
#include "store/search/index/lexicon.h"
#include "store/search/index/numbers.h"

struct column {
    struct lexicon tags;
    struct numbers numbers, longitudes;
    /* Of a SORTABLE text or tag: each distinct text, with its folded form as the value if that differs. */
    struct dict texts;
    VEC(uint32_t) text_refs;
};

struct segment_doc {
    uint32_t key_ref; /* Its owner's. */
    uint32_t length;  /* In words. */
    uint32_t bulk;    /* Roughly what it takes, with its tags and sortable texts, in postings. */
};

struct segment {
    VEC(struct segment_doc) docs;
    struct docset live;
    uint64_t live_length, bulk, live_bulk;
    struct lexicon words;
    VEC(struct column) columns; /* By field number. */
    /* Its owner's. */
    bool is_draining;
    uint32_t drained;
};

struct segment *segment_new(const struct schema *schema);
/* After fields were added to the schema. */
void segment_widen(struct segment *segment, const struct schema *schema);
bool segment_free_some(void *segment);
size_t segment_bytes(const struct segment *segment);

/* Rises with every document that is added or deleted. */
static inline uint32_t segment_changes(const struct segment *segment) {
    return 2 * (uint32_t)segment->docs.count - segment->live.count;
}

bool segment_is_full(const struct segment *segment);
/* Whether deleted documents take at least 1/share of it, and enough to be worth some work. */
bool segment_is_wasteful(const struct segment *segment, unsigned share);

doc_id segment_add(struct segment *segment, const struct schema *schema, const struct document *document,
                   uint32_t key_ref, struct sb_stemmer *stemmer);
/* For a document whose fingerprint is unchanged. */
void segment_set_numbers(struct segment *segment, const struct schema *schema,
                         const struct document *document, doc_id doc);
void segment_delete(struct segment *segment, doc_id doc);

/* Of a SORTABLE text or tag. `ptr` is NULL if the document lacks it. */
struct str segment_text(const struct segment *segment, const struct field *field, doc_id doc, bool folded);
