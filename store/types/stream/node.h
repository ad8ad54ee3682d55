/* A run of consecutive stream entries in one block:
 *
 *     header | field names of the first entry | entries -> ... <- each entry's offset
 *     entry:  flags and milliseconds | sequence | word count, unless it shares the names | words
 *
 * Ids are differences from the node's first, so any entry can be decoded alone and a search is binary.
 * A word is a varint: a whole number, or a length that the bytes follow. A deleted entry stays, marked,
 * until its node goes or an append reuses the front. A node ends exactly where Redis would end its listpack,
 * since approximate trimming shows those boundaries to clients. */
#pragma once

#include "core/base/varint.h"
#include "store/types/packed.h"
#include "store/types/stream/id.h"

struct node_block {
    struct stream_id last_id; /* Deleted or not. */
    uint32_t used;            /* Of bytes[], without the offsets. */
    uint32_t count;           /* With the deleted ones. */
    uint32_t appended;        /* With those, too, whose bytes have been reclaimed. */
    uint32_t first_live : 30; /* Every entry before this one is deleted. */
    uint32_t lent : 1;        /* A borrower reads it, so the log changes a copy... */
    uint32_t left : 1;        /* ...and leaves this one for the borrower to free. */
    uint32_t listpack_bytes;  /* Redis's size for the same entries, less its two counters. */
    uint32_t field_count : 31;
    uint32_t wide : 1; /* Offsets take four bytes rather than two. */
    uint8_t bytes[];
};

/* What the index holds: enough to trim by whole nodes without touching them. */
struct stream_node {
    struct stream_id first_id;
    struct node_block *block;
    uint32_t live;
    uint32_t size; /* Of the block. */
};

/* Zero means no limit. */
struct node_limits {
    uint64_t max_bytes, max_entries;
};

/* The most bytes that an entry's fields and values may add up to. */
#define STREAM_ENTRY_BYTES_MAX ((size_t)1 << 30)

/* Fields and values, alternating. */
struct entry_words {
    const struct str *words;
    size_t count;
    size_t bytes;
};

/* An entry being read. It points into its node. */
struct stream_entry {
    struct stream_id id;
    bool deleted;
    size_t word_count;
    const uint8_t *names; /* NULL if they lie between the values. */
    const uint8_t *values;
};

enum { ENTRY_DELETED = 1, ENTRY_OWN_NAMES = 2, ENTRY_FLAG_BITS = 2, ENTRY_MS_FOLLOWS = 63 };

static inline struct entry_words entry_words_of(const struct str *words, size_t count) {
    struct entry_words all = {words, count, 0};
    for (size_t i = 0; i < count; i++) all.bytes += words[i].len;
    return all;
}

bool node_has_room(const struct stream_node *node, struct entry_words words, struct node_limits limits);
/* Makes `node` an empty one for this entry, reusing its block if it has one. node_append() must follow. */
void node_start(struct stream_node *node, struct stream_id id, struct entry_words words,
                struct node_limits limits);
void node_append(struct stream_node *node, struct stream_id id, struct entry_words words);
/* A copy without spare room. */
struct stream_node node_copy(const struct stream_node *node);
void node_free(const struct stream_node *node);
/* Puts a copy in its place if it is lent. */
void node_make_writable(struct stream_node *node);
/* Hands the entries over to a node without spare room. What is left is good only for node_start(). */
struct stream_node node_close(struct stream_node *node);
/* The index of the first entry at or after `id`, skipping leading deleted ones. It may be the count. */
uint32_t node_search(const struct stream_node *node, struct stream_id id);
/* The entry is live. */
void node_delete(struct stream_node *node, uint32_t index);
/* Forgets the entries after `id`, which are all deleted. It is not below first_id. */
void node_cut_after(struct stream_node *node, struct stream_id id);
/* Starts loading what a search or an append will need: round 0 first, then round 1. */
void node_prefetch_search(const struct stream_node *node, int round);
void node_prefetch_append(const struct stream_node *node, int round);

static inline uint8_t *node_entry_start(const struct stream_node *node, uint32_t index) {
    const void *end = (const char *)node->block + node->size;
    ptrdiff_t back = -1 - (ptrdiff_t)index;
    return node->block->bytes +
           (UNLIKELY(node->block->wide) ? ((const uint32_t *)end)[back] : ((const uint16_t *)end)[back]);
}

/* Returns the address after the id. */
static inline const uint8_t *node_read_id(const struct stream_node *node, const uint8_t *start,
                                          struct stream_id *id) {
    const uint8_t *at = start + 1;
    uint64_t ms = *start >> ENTRY_FLAG_BITS, seq;
    if (ms == ENTRY_MS_FOLLOWS) at = varint_read(at, &ms);
    at = varint_read(at, &seq);
    *id = (struct stream_id){node->first_id.ms + ms, seq + (ms ? 0 : node->first_id.seq)};
    return at;
}

static inline void node_read(const struct stream_node *node, uint32_t index, struct stream_entry *entry) {
    const uint8_t *start = node_entry_start(node, index);
    entry->deleted = *start & ENTRY_DELETED;
    entry->values = node_read_id(node, start, &entry->id);
    entry->names = node->block->bytes;
    uint64_t field_count = node->block->field_count;
    if (*start & ENTRY_OWN_NAMES) {
        entry->names = NULL;
        entry->values = varint_read(entry->values, &field_count);
    }
    entry->word_count = 2 * field_count;
}

/* Only a number of more than 62 bits comes as text. */
static ALWAYS_INLINE struct packed_item node_read_item(const uint8_t **at) {
    uint64_t head;
    const uint8_t *bytes = *at = varint_read(*at, &head);
    if (head & 1) return packed_int((int64_t)((head >> 2) ^ -(head >> 1 & 1)));
    *at += head >> 1;
    return (struct packed_item){.ptr = (const char *)bytes, .len = head >> 1};
}

/* A number is spelt out in `space`, which has INT64_TEXT_MAX bytes. */
static inline struct str node_read_word(const uint8_t **at, char *space) {
    return packed_str_in(space, node_read_item(at));
}

/* Call these in turn, word_count / 2 times. */
static inline struct str entry_next_field(struct stream_entry *entry, char *space) {
    return node_read_word(entry->names ? &entry->names : &entry->values, space);
}

static inline struct str entry_next_value(struct stream_entry *entry, char *space) {
    return node_read_word(&entry->values, space);
}
