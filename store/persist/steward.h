/* The thread that does persistence's slow work, one job at a time: loading, snapshots and log rewrites. */
#pragma once

#include <stdatomic.h>

#include "store/history/position.h"

/* Before the workers start: settles the defaults and locks the directory. Ends the process if it cannot. */
void steward_prepare(void);
/* After they have: starts loading, and calls `ready` from its own thread once all is loaded. */
void steward_start(void (*ready)(void));
void steward_await_loading(int64_t most_ms);
/* Like steward_start(), but it only verifies this file, and exits with 0 if sound, 2 if its tail is torn and
 * 1 otherwise. */
void steward_check(const char *path);

enum job { JOB_NONE, JOB_LOAD, JOB_SAVE, JOB_REWRITE, JOB_ERRAND };

/* A job of another module's, which needs the capture or the files to itself. */
struct errand {
    void (*run)(struct errand *errand, const atomic_bool *cancel);
    bool is_urgent; /* A snapshot or a rewrite that is running is cancelled for it. */
    bool is_queued;
    struct errand *next;
};

/* From any thread. It runs once, however often it is asked for before it begins. */
void steward_send_on(struct errand *errand);

/* For errands that replace the data. In an alone step: clients are told -LOADING from now on, and the log is
 * closed. False if the steward is wanted for something that a client is waiting on. */
bool steward_begin_loading(void);
/* On its own thread, with no data in memory: loads the server's own files, as at start-up. */
void steward_load_own_files(struct position *position);
/* On its own thread, after other data has been loaded: makes that the log's base. Returns 0 or an errno. */
int steward_keep_loaded_data(void);
/* In an alone step. */
void steward_end_loading(const struct position *position);

enum job steward_job(void);
/* As soon as it is free. */
void steward_schedule(enum job job);
int64_t steward_last_save_s(void);

/* The rest run in an alone step, between transactions. */
/* False if the steward is busy. A snapshot is of this very moment. */
bool steward_begin(enum job job);
/* The `apply` hook of persistence's settings. */
bool steward_adopt_policy(struct buf *why);
/* Returns when the snapshot is on disk: 0, or an errno. */
int steward_save_now(void);
/* Makes everything durable that the settings, or the caller, ask for. False if something could not be. */
enum final_save { FINAL_SAVE_IF_CONFIGURED, FINAL_SAVE_ALWAYS, FINAL_SAVE_NEVER };
bool steward_finish(enum final_save save);
