/* Appends the journal to the log, with group commit, and says when replies may leave.
 * Any thread may call any of these, unless it says that it runs in an alone step. */
#pragma once

#include "core/loop/loop.h"

/* In an alone step: the journal goes to the end of this file from now on, which is open twice, `len` long and
 * synced. If it `follows`, the files before it still count. Otherwise they are given up, and the log is whole
 * only once log_base_is_durable(). */
void log_switch_to(int fd, int flush_fd, uint64_t len, bool follows);
/* A snapshot taken at the latest switch is on disk, and in the manifest. */
void log_base_is_durable(void);
/* In an alone step: adds a line that starts with "#". */
void log_annotate(struct str line);
/* In an alone step, or while a script is busy: writes and syncs whatever is left. Returns 0 or an errno. */
int log_flush_now(void);
/* In an alone step. What was not flushed is lost. */
void log_close(void);

/* At the end of each turn: starts the next write or sync on this loop, if one is due. */
void log_advance(struct loop *loop);
/* Syncs up to this mark as soon as it can, whatever the policy, and then wakes sleeping callers. */
void log_hurry(uint64_t mark);

/* Optional: told the errno when the log fails, and 0 when it recovers. It must not call into the log. */
extern void (*log_error_changed)(int error);

struct log_status {
    bool open;
    bool whole;     /* The files in the manifest hold everything that was released. */
    bool was_whole; /* At some time since it was turned on. */
    bool can_switch;
    int error;
    uint64_t file_len, unwritten_len;
    uint64_t appended_mark, synced_mark;
};
struct log_status log_status(void);
