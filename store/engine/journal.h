/* The journal: every write, in its deterministic form and in the one order, as RESP commands. */
#pragma once

#include "store/engine/batch.h"

/* One batch's writes. */
struct journal_entry {
    struct str commands; /* Empty, or a SELECT and then whole transactions. */
    int last_db_index;
};

/* Readers are called for every batch, one call at a time, from any thread. The log's returns the mark that
 * the batch's replies must wait for (see hold.h), or 0. The history's returns its offset. */
typedef uint64_t journal_log_reader(struct str commands);
typedef int64_t journal_history_reader(struct journal_entry entry, uint64_t mark);

extern struct journal_readers {
    bool any;
    journal_log_reader *log;
    journal_history_reader *history;
} journal_readers;

static inline bool journal_is_on(void) { return journal_readers.any; }

/* In an alone step. Either may be NULL. */
void journal_set_log_reader(journal_log_reader *reader);
void journal_set_history_reader(journal_history_reader *reader);

void journal_record(struct lane *lane, int db_index, const struct str *argv, size_t argc);
/* The same, for arguments that lie one after another as RESP. */
void journal_record_framed(struct lane *lane, int db_index, const struct str *argv, size_t argc);
/* What replicas must see but no log needs. */
void journal_record_passing(struct lane *lane, int db_index, const struct str *argv, size_t argc);
/* Joins the lanes' records in the order of the batch's steps. */
void journal_merge(struct batch *batch);
void journal_publish(struct batch *batch);
