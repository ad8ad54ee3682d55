/* Keys, values and deadlines, as a handler sees them.
 *
 * Owner: whoever holds the shard's run right, so nothing here locks.
 * Contract: keys and strings are copied in, and must not point into the entry that they replace. An
 * expired key is never returned. An entry stays valid until its own key is next written. A handler
 * reports each write with effect_changed(). */
#pragma once

#include "store/exec/call.h"
#include "store/keyspace/entry.h"

struct key {
    struct str name;
    uint64_t hash;
    struct db *db;
    struct call *call;
};

/* As a deadline: leave it as it is. */
#define DEADLINE_KEEP INT64_MIN

/* Its shard must be one that the declaration asked for. */
struct key call_key_named(struct call *c, int db_index, struct str name);

static inline struct key call_key(struct call *c, int index) {
    if (LIKELY(index == c->hashed_arg)) return (struct key){c->argv[index], c->hash, c->hashed_db, c};
    return call_key_named(c, c->db_index, c->argv[index]);
}

int db_count(void);

/* NULL if absent. Both count a hit or a miss if the command is CMD_READONLY or CMD_READS_TOO; only db_find()
 * is a use. */
struct entry *db_find(const struct key *key);
struct entry *db_peek(const struct key *key);
/* Counts one, for a command that only sometimes reads. */
void db_count_read(const struct key *key, const struct entry *entry);
/* False, with the error sent, if the key holds another kind. Otherwise *entry is it, or NULL. */
bool db_find_kind(const struct key *key, enum value_kind kind, struct entry **entry);
/* Before many look-ups: loads these keys' entries with the cache misses overlapping. */
void db_prefetch(const struct key *keys, size_t count);
/* The same and then db_find() of each, for up to DB_FIND_MANY_MAX keys. */
enum { DB_FIND_MANY_MAX = 32 };
void db_find_many(const struct key *keys, size_t count, struct entry **entries);

/* Both replace whatever was there. The deadline may be DEADLINE_NONE or DEADLINE_KEEP. */
struct entry *db_set_string(const struct key *key, struct str text, int64_t deadline_ms);
struct entry *db_set_value(const struct key *key, enum value_kind kind, void *value, int64_t deadline_ms);
/* The bytes of a string (or of a new one), cut or extended with zeros to `len`, to change in place. */
char *db_edit_string(const struct key *key, size_t len);
/* The key exists. DEADLINE_NONE removes its deadline. */
void db_set_deadline(const struct key *key, int64_t at_ms);
/* The key exists, and a part of its value now has this deadline. See struct value_type. */
void db_note_inner_deadline(const struct key *key, int64_t at_ms);
/* False if it was absent. A large value is freed later, in slices. */
bool db_delete(const struct key *key);
/* Frees a value that was cut out of the key's own, in the same way. */
void db_discard(const struct key *key, enum value_kind kind, void *value);
/* `from` exists and is not `to`, which is replaced. The deadline goes along. */
void db_move(const struct key *from, const struct key *to);
void db_copy(const struct key *from, const struct key *to);

/* Sends a string entry's value, by reference if it is large. */
void reply_entry_string(struct call *c, const struct entry *entry);
void reply_entry_substring(struct call *c, const struct entry *entry, struct str part);
