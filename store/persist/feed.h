/* Feeds a file's contents to the shards. It runs on a thread that has no desk, and waits when they fall
 * behind. A failure says where and why, and leaves a part of the data, which must never be served. */
#pragma once

#include "store/history/position.h"

struct arena;
struct call;
struct parcel_item;

/* What a snapshot's keys and libraries find. Only the last lets them replace others of the same names. */
enum feed_ground { FEED_INTO_EMPTY, FEED_BESIDE_DATA, FEED_OVER_DATA };

struct mapped_file {
    char *path;
    struct str bytes;
    /* Only for a snapshot that is still arriving: waits until it has this length, or will have no more. What
     * has been loaded of it is discarded. */
    void (*grow)(struct mapped_file *file, size_t wanted_len);
    enum feed_ground ground;
};

/* Ends the process if it cannot. */
struct mapped_file mapped_file_open(const char *path);
/* `name` is for messages. False, with errno set, if it cannot. */
bool mapped_file_map(struct mapped_file *file, int fd, const char *name);
void mapped_file_close(struct mapped_file *file);

/* How many bytes there will be in all, for the log and INFO. */
void feed_expect(uint64_t total_bytes);
/* Each returns when all has been applied, and updates the position that the data is at. feed_rdb() returns
 * the RDB's length, since a log may follow it, or 0 on failure. */
size_t feed_rdb(struct mapped_file *file, struct position *position, struct buf *why);
bool feed_log(struct mapped_file *file, size_t from, size_t to, struct position *position, struct buf *why);
/* Checks all that can be checked without building the values, and changes nothing. */
bool feed_verify_rdb(struct mapped_file *file, struct buf *why);

/* Reads the command at *at among a snapshot's definitions of search indexes, and moves past it. False at
 * their end, or with a reason if they are damaged. The arguments may be changed. */
bool feed_next_definition(struct str definitions, size_t *at, struct arena *arena, struct parcel_item *item,
                          struct buf *why);

/* Drops all the data, and journals nothing. */
void feed_clear(void);
/* For data that is no key. It has every shard in hand. */
void feed_register_clearing(void (*clear)(struct call *c));
