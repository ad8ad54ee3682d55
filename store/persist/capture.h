/* A point-in-time copy of the keyspace, without a fork.
 *
 * From the marker on, each shard writes its entries out in slices, and a write to an entry that is not yet
 * saved saves it first. An entry is saved when its `epoch` bit equals its database's, which the marker flips.
 * The result is a stream of chunks for another thread to put together. */
#pragma once

#include "store/keyspace/shard.h"
#include "store/keyspace/slot.h"
#include "store/rdb/encode.h"

#define CAPTURE_LOG_ID_FIELD "gyre-log"

struct chunk {
    struct output bytes;
    /* 0 for whole keys. Otherwise it is the next piece of this large key, whose pieces must end up adjacent.
     */
    uint32_t large_key;
    struct chunk *next;
};

/* Writes what a snapshot holds besides keys, at the marker. */
void capture_register_preamble(void (*write)(struct rdb_writer *writer));

struct capture_terms {
    struct str log_id; /* Names the log that this state is part of, or is empty. */
    bool for_valkey;
    bool has_slots; /* Only the keys in these are wanted. */
    struct slot_set slots;
};

/* In an alone step, with no capture running. */
void capture_begin(const struct capture_terms *terms);
/* In an alone step: works on every shard for a moment. True if there is more to do at once. */
bool capture_push_on(void);

/* The reader's side, for one thread. Waits for the next chunk. NULL means that there are no more. */
struct chunk *capture_next_chunk(void);
void capture_free_chunk(struct chunk *chunk);
/* After the last chunk: the RDB version that they need. */
int capture_version(void);
/* Nothing more is encoded, but the reader must still wait for the end. */
void capture_abandon(void);

/* The keyspace's side, with the shard in hand. */
extern atomic_bool capture_running;
void capture_save_entry(struct db *db, struct entry *entry);
/* True if a capture still reads the entry's value, and will free it when done. */
bool capture_takes_value(struct shard *shard, const struct entry *entry);
/* The entry's value moves to a key of another shard, or of the same. */
void capture_follow_value(struct shard *from, struct shard *to, const struct entry *entry);
/* After keys have been moved in memory. If `garbage` is given, they were flushed: true means that the capture
 * still needs them, and will dispose of that when done. */
bool capture_follow_keys(struct db_keys *keys, const struct garbage *garbage);

/* Before an entry or its value is changed. */
static inline void capture_before_write(struct db *db, struct entry *entry) {
    /* Relaxed: it is set with every thread stopped, and seeing it cleared late is harmless. */
    if (UNLIKELY(atomic_load_explicit(&capture_running, memory_order_relaxed)) && entry)
        capture_save_entry(db, entry);
}
