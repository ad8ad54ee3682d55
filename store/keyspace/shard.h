/* A shard: its part of every database, and the chores that those leave. For the engine's use; handlers
 * see db.h. Owner: whoever holds the shard's run right. */
#pragma once

#include "core/base/counter.h"
#include "core/base/hash.h"
#include "core/loop/loop.h"
#include "store/keyspace/db.h"
#include "store/types/dict.h"

/* The keys of one database on one shard: what SWAPDB swaps and FLUSHDB drops. */
struct db_keys {
    struct table table;
    struct pool pool;
    struct due_index due;
    struct table_owner owner;
    struct db_capture *capture; /* While a snapshot has entries left to save. */
    struct slot_keys *by_slot;  /* On a cluster node. */
    struct dict *own_deadlines; /* Once a replica's client has set one; see custody.h. */
    bool epoch;
    size_t boxed_count;
    size_t deadline_count;
    __int128 deadline_sum_ms;
};

struct db {
    _Alignas(CACHE_LINE) struct db_keys keys;
    struct shard *shard;
    int index;
    struct dict watched; /* Key name to struct watched_key. */
    struct dict awaited; /* Key name to the address of a struct wait_queue. */
    /* For INFO, which stops nobody. */
    struct counter key_count, deadline_count, mean_deadline_ms;
};

/* Something too large to free at once. */
struct garbage {
    bool (*free_some)(void *item);
    void *item;
};

struct shard {
    /* Fixed at start-up, so other threads read them freely. */
    _Alignas(CACHE_LINE) struct db *dbs;
    int index;
    struct stats *stats;
    struct loop *loop;
    struct signal *chores_moved; /* Raised when chores_at_ms falls. */

    _Alignas(CACHE_LINE) const struct meeting *meeting; /* The one that has it in hand. */
    struct arena scratch;
    VEC(struct garbage) garbage;
    struct counter garbage_count, watched_count, awaited_count;
    struct counter loss_awaited_count; /* Keys whose deletion would wake a waiter. */
    atomic_bool poked;
    struct counter chores_at_ms; /* No chore is due before this. */
};

extern struct shard *shards;
extern int shard_count;

void shards_init(int count);

/* These bits of the hash are none that a table uses. */
static inline int shard_of(uint64_t hash) {
    return (int)((hash >> 8 & 0xffff) * (unsigned)shard_count >> 16);
}

static inline bool shard_in_hand(const struct call *c, const struct shard *shard) {
    return shard == c->shard || (c->meeting && shard->meeting == c->meeting);
}

static inline struct entry *db_entry_at(const struct db_keys *keys, uint32_t ref) {
    return pool_at(&keys->pool, ref);
}

void db_keys_init(struct db_keys *keys);
/* Publishes the counters after db->keys has been replaced. */
void db_publish(struct db *db);
/* Expired or not, and with no side effect. */
struct entry *db_find_raw(const struct db *db, struct str name, uint64_t hash);
/* Remove the key as expired or evicted, with its effects. key->name may point into the entry. */
void db_expire(const struct key *key);
void db_evict(const struct key *key);
/* When something in the entry next expires, or DEADLINE_NONE. */
int64_t entry_next_due_ms(const struct entry *entry);
/* Frees what the entry points at, if anything: in slices if it is large. */
void entry_release_value(struct shard *shard, const struct entry *entry);

static inline bool entry_expired(const struct entry *entry, int64_t now_ms) {
    return entry->has_deadline && entry_deadline_ms(entry) < now_ms;
}
