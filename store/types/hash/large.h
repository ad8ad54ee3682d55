/* The large form of a hash: a dict, and an index over those of its records that have deadlines. */
#pragma once

#include "store/types/hash/hash.h"

struct large_hash {
    uint8_t form;
    struct dict dict;
    struct due_index due;
};

struct large_hash *large_hash_new(void);
bool large_hash_free_some(struct large_hash *large);
/* True if the field is new. */
bool large_hash_set(struct large_hash *large, struct str name, uint64_t name_hash, struct str value,
                    int64_t deadline_ms);
/* False, with nothing changed, if the record has no room for a deadline. */
bool large_hash_update_deadline(struct large_hash *large, uint32_t ref, int64_t deadline_ms);
bool large_hash_has_expired_field(struct large_hash *large, int64_t now_ms);
size_t large_hash_expire(struct large_hash *large, int64_t now_ms, size_t effort,
                         void (*removing)(void *context, struct str name), void *context);

/* A value is stored as it is, unless it has a deadline or begins with the mark, a byte that neither
 * UTF-8 nor MessagePack uses. Then the mark and the deadline (zero for none) stand before it. */
enum { DEADLINE_MARK = 0xc1, DEADLINE_BYTES = 6, DEADLINE_PREFIX = 1 + DEADLINE_BYTES };

static inline bool begins_with_mark(const char *bytes, size_t len) {
    return len && (uint8_t)bytes[0] == DEADLINE_MARK;
}

static inline struct hash_field large_hash_decode(struct dict_item item) {
    struct hash_field field = {{.ptr = item.key.ptr, .len = item.key.len},
                               {.ptr = item.value, .len = item.value_len},
                               DEADLINE_NONE};
    if (LIKELY(!begins_with_mark(item.value, item.value_len))) return field;
    field.value.ptr += DEADLINE_PREFIX;
    field.value.len -= DEADLINE_PREFIX;
    /* The record's header makes up the eighth byte of the word. */
    uint64_t stored = packed_word_before((const uint8_t *)field.value.ptr) >> (64 - 8 * DEADLINE_BYTES);
    if (stored) field.deadline_ms = (int64_t)stored;
    return field;
}
