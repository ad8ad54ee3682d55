/* A cluster node's keys by slot. Counts are always kept. The keys themselves are indexed, for about 6 bytes
 * each, only from a request for them until a minute after the last.
 * Owner: whoever holds the shard's run right. */
#pragma once

#include "store/keyspace/keyspace.h"
#include "store/keyspace/shard.h"
#include "store/keyspace/slot.h"

/* Made with the first key. A cluster has one database, so a shard has one of these. */
struct slot_keys {
    uint32_t counts[SLOT_COUNT];
    size_t foreign_count; /* Of the keys that routes_hide(). */
    struct table *index;  /* One a slot, or NULL. */
    int64_t index_used_us;
};

/* Set once, before any key exists. */
extern bool slot_keys_are_kept;

/* For the keyspace, if slot_keys_are_kept. `name` and `hash` are of the key at `ref`. */
void slot_keys_add(struct db_keys *keys, struct str name, uint64_t hash, uint32_t ref);
void slot_keys_remove(struct db_keys *keys, struct str name, uint32_t ref);
/* Only if keys->by_slot. */
void slot_keys_follow(struct db_keys *keys, struct str name, uint64_t hash, uint32_t old_ref, uint32_t ref);
/* The database is being flushed. */
void slot_keys_drop(struct db *db);

uint64_t slot_keys_count_in(const struct db_keys *keys, const struct slot_set *slots);
static inline size_t slot_keys_foreign(const struct db_keys *keys) {
    return keys->by_slot ? keys->by_slot->foreign_count : 0;
}

/* These need every shard in hand. */
void slot_keys_recount_foreign(void);
uint64_t slot_keys_count(int slot);
/* Visits so many keys of the slot, which has them. Like the count, this includes those that have expired. */
void slot_keys_visit(int slot, uint64_t count, keyspace_visitor *visit, void *context);
/* How often the database has been flushed. From any thread. */
uint64_t slot_keys_flush_count(void);
