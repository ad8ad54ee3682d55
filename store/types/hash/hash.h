/* A hash: fields with values and optional deadlines, in whichever form suits its contents: packed, a
 * packed table, or a dict.
 *
 * Contract: NULL is an empty hash. A change may move the hash, so it takes the pointer's address. Names
 * and values are copied in, and must not point into the hash. Whatever comes out lasts until the hash
 * changes. A field lives through the millisecond of its deadline; after that it stays in the hash, and
 * is found, counted and visited, until it is removed. */
#pragma once

#include "store/types/dict.h"
#include "store/types/due_index.h"
#include "store/types/packed.h"

struct hash;

/* A deadline is DEADLINE_NONE, or from 1 to this. */
#define HASH_DEADLINE_MAX_MS ((INT64_C(1) << 46) - 1)

struct hash_field {
    struct packed_item name, value;
    int64_t deadline_ms;
};

/* The result of a search, through which the field can be written once without searching again. */
struct hash_slot {
    struct str name;
    bool found;
    struct packed_item value;
    int64_t deadline_ms;  /* DEADLINE_NONE if not found. */
    struct packed_pos at; /* In a dict, its index is the reference. */
    uint64_t name_hash;
};

/* A packed hash in one step, from canonical names and values in turn, with no name twice. NULL if so many
 * or such long items are not kept packed. */
struct hash *hash_of_distinct(const struct packed_item *pairs, size_t count);
struct hash *hash_copy(const struct hash *hash);
/* True once all is freed. */
bool hash_free_some(struct hash *hash);
size_t hash_bytes_used(const struct hash *hash);

size_t hash_count(const struct hash *hash);
/* What Redis would call it. */
const char *hash_encoding(const struct hash *hash);
/* NULL unless the hash is large. Its keys are the names; read anything else through hash_at(). */
const struct dict *hash_dict(const struct hash *hash);
/* Starts loading a hash that is one packed, once its first bytes have arrived. */
void hash_prefetch_small(const struct hash *hash);

void hash_find(const struct hash *hash, struct str name, struct hash_slot *slot);
/* False if the field is absent or its deadline has passed. The value may lie in `digits`. */
bool hash_get(const struct hash *hash, struct str field, int64_t now_ms, char digits[INT64_TEXT_MAX],
              struct str *value);

/* Both add the field if it was not found. hash_set_value() keeps its deadline. */
void hash_set_value(struct hash **hash, const struct hash_slot *slot, struct str value);
void hash_set(struct hash **hash, const struct hash_slot *slot, struct str value, int64_t deadline_ms);
/* For both, the field was found. */
void hash_set_deadline(struct hash **hash, const struct hash_slot *slot, int64_t deadline_ms);
void hash_remove(struct hash **hash, const struct hash_slot *slot);

/* Sets `count` fields, given as name and value in turn, without deadlines. Returns how many are new. */
size_t hash_set_pairs(struct hash **hash, const struct str *pairs, size_t count);
/* Chooses the form for this many fields that are about to be set. */
void hash_expect(struct hash **hash, size_t count);
/* Chooses the form for deadlines, as Redis does at any attempt to set one. */
void hash_expect_deadlines(struct hash **hash);

/* No deadline is earlier. DEADLINE_NONE if there is none. */
int64_t hash_next_deadline(const struct hash *hash);
/* The exact answer. It removes nothing, but raises hash_next_deadline() past deadlines that are gone. */
bool hash_has_expired_field(struct hash *hash, int64_t now_ms);
/* Removes fields whose deadlines have passed, first showing each name to `removing`. It stops after
 * looking at about `effort` fields. Returns how many it removed. */
size_t hash_expire(struct hash **hash, int64_t now_ms, size_t effort,
                   void (*removing)(void *context, struct str name), void *context);

/* A pick is a reference in hash_dict() or, without one, a position. */
struct hash_field hash_at(const struct hash *hash, uint32_t pick);
/* Reads up to `most` fields from *at, which starts as packed_begin(); fewer only at the end. The hash
 * must not change between calls. */
size_t hash_read(const struct hash *hash, struct packed_pos *at, struct hash_field *fields, size_t most);
