/* Writes Redis's RDB format, in plain types that Redis 7 and 8 and Valkey 9 all load. */
#pragma once

#include "core/resp/output.h"
#include "store/keyspace/entry.h"

enum { RDB_VERSION_PLAIN = 10, RDB_HEADER_LEN = 9, RDB_CHECKSUM_LEN = 8 };

struct rdb_writer {
    /* A large string is spliced in, not copied. As ever, a splice is followed by some byte before the output
     * is passed on: the caller sees to that, with the next opcode. */
    struct output *out;
    int version; /* Starts at RDB_VERSION_PLAIN, and is raised to the lowest that holds what was written. */
    bool is_payload;          /* As DUMP gives it. Nothing is spliced into one. */
    bool for_valkey;          /* It has a format of its own for the deadlines of fields. */
    unsigned misses, untried; /* The compressor's; zero at first. */
};

/* rdbchecksum. Without it a file ends in a checksum of zero, and none is verified. */
bool rdb_checksums_wanted(void);
uint64_t rdb_checksum(uint64_t so_far, struct str bytes);
void rdb_format_header(char header[RDB_HEADER_LEN], int version);
void rdb_put_aux(struct rdb_writer *writer, struct str name, struct str value);
void rdb_put_function(struct rdb_writer *writer, struct str source);
void rdb_put_select(struct rdb_writer *writer, int db_index);
/* Of the selected database, so that a loader can size its table once. */
void rdb_put_sizes(struct rdb_writer *writer, size_t key_count, size_t deadline_count);
/* The checksum follows this. */
void rdb_put_end(struct rdb_writer *writer);

/* Deadline, type, key and value, all at once. Nothing is written for an empty hash. */
void rdb_put_entry(struct rdb_writer *writer, const struct entry *entry);
/* Type and value alone, as DUMP has them. */
void rdb_put_value(struct rdb_writer *writer, const struct entry *entry);

/* Whether rdb_put_entry() would take much more than 100 microseconds. Never true of a string. */
bool rdb_entry_is_large(const struct entry *entry);
/* Starts writing a large entry as it is now, while commands go on changing it. The value remembers the
 * capture, and until the capture ends any change to it first sets aside, or writes, the old state of the
 * piece that it touches. So `writer` must last until then and be this capture's alone; its output may be
 * emptied between any two commands. The entry may move or go, but the value is not freed meanwhile, and the
 * capture belongs to whoever holds the value: if that goes to another shard, the capture goes with it. */
struct rdb_capture *rdb_capture_begin(struct rdb_writer *writer, const struct entry *entry);
/* Works for some tens of microseconds. True once the entry is complete, and then the capture is gone. */
bool rdb_capture_some(struct rdb_capture *capture);
