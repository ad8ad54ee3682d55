/* The history: the stream of writes that replicas follow, with its id, its offset and its latest bytes (the
 * backlog). A primary makes it from the journal. A replica passes on its primary's, byte for byte, so that an
 * offset means the same everywhere: two servers at one offset of one history hold the same data.
 * Any thread may call what does not say otherwise. */
#pragma once

#include "core/base/list.h"
#include "core/config/setting.h"
#include "core/resp/output.h"
#include "store/history/position.h"

extern struct setting setting_repl_backlog_size;

struct history_status {
    bool is_kept; /* If not, writes do not move the offset. */
    struct position now;
    /* The history that this one continues, up to previous_end; which is -1 if there is none. */
    char previous_id[HISTORY_ID_LEN + 1];
    int64_t previous_end;
    int64_t backlog_start; /* The earliest offset from which a reader may go on. */
    size_t bytes;
    uint64_t mark; /* The log's, for all of it. */
};
struct history_status history_status(void);
int64_t history_offset(void);

/* These run in an alone step. */
/* Begins to keep one, unless it does. The next write states its database. */
void history_keep(void);
/* The data is at no known position any more. Readers are cut off. */
void history_forget(void);
/* The data has been loaded, and is at this position. A primary goes on from there under a new id. */
void history_adopt(const struct position *position);
/* Goes on under this id, or with NULL a new one. Readers are cut off, so that they come to know it. */
void history_branch(const char *id);
/* After `custody.is_replica` has changed. */
void history_note_role(void);
/* For a clean stop: the position that the data is at, or false. */
bool history_position(struct position *position);

/* A replica's: whole commands from its primary, which it has applied. */
void history_relay(struct str bytes, int last_db_index, uint64_t mark);
/* A primary's: a command that changes nothing. */
void history_say(struct str command);

/* It keeps the bytes that it has yet to read in memory, so its owner must bound how far it lags. */
struct history_reader {
    int64_t offset;
    struct history_block *block; /* NULL unless it has joined. */
    bool is_cut_off;
    struct link member;
};

/* False if the history with this id is not ours up to that offset, or the backlog begins later. */
bool history_join(struct history_reader *reader, struct str id, int64_t offset);
void history_leave(struct history_reader *reader);
/* Appends what comes next, up to `most` bytes. *mark is what the log must reach before they leave. False
 * if it is cut off. */
bool history_read(struct history_reader *reader, struct output *out, size_t most, uint64_t *mark);
/* Called, with no lock held, whenever readers have something new to find. */
extern void (*history_moved)(void);
