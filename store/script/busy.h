/* Watches the clock while Lua runs. Once a script is slow, new commands wait on admission rather than queue
 * behind it. Past busy-reply-threshold they get -BUSY, and it can be killed. */
#pragma once

#include "store/script/run.h"

static inline const char *busy_kill_error(const struct run *run) {
    return run->routine->is_valkeys ? "ERR Script killed by user with FUNCTION KILL."
                                    : "ERR Script killed by user with SCRIPT KILL...";
}

/* For the thread that runs it. */
void busy_watch_run(const struct run *run);
/* A library that is being loaded is simply stopped, after half a second. */
void busy_watch_load(lua_State *L);
void busy_end_watch(void);
bool busy_was_stopped(void);
/* Makes it unkillable. False if it has been killed already. */
bool busy_note_first_write(struct run *run);

/* For any thread. */
bool busy_now(void);
/* On that desk's thread: sends -BUSY to those who were admitted behind the script before it proved slow. */
void busy_refuse_admitted(struct desk *desk);
/* Answers SCRIPT KILL or FUNCTION KILL. */
void busy_kill(struct call *c, bool function);
/* The start of FUNCTION STATS, up to the value of running_script. False if it sent an error instead. */
bool busy_reply_running(struct call *c);
/* Sends -BUSY. */
void busy_refuse(struct call *c);
