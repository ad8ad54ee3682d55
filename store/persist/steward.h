/* The thread that does persistence's slow work, one job at a time: loading, snapshots and log rewrites. */
#pragma once

#include <stdatomic.h>

#include "store/persist/policy.h"

/* Before the workers start: settles the defaults and locks the directory. Ends the process if it cannot. */
void steward_prepare(void);
/* After they have. Its first job is a load. */
void steward_start(void (*first_load)(void));
void steward_await_loading(int64_t most_ms);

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

struct policy steward_policy(void);
enum job steward_job(void);
/* As soon as it is free. */
void steward_schedule(enum job job);
int64_t steward_last_save_s(void);

/* The rest run in an alone step, between transactions. */
/* Turns its errand into a load. False if it is wanted for something that a client is waiting on. */
bool steward_note_load_begun(void);
void steward_note_load_ended(void);
/* False if the steward is busy. A snapshot is of this very moment. */
bool steward_begin(enum job job);
/* The `apply` hook of persistence's settings. */
bool steward_adopt_policy(struct buf *why);
/* Returns when the snapshot is on disk: 0, or an errno. */
int steward_save_now(void);
/* Makes everything durable that the settings, or the caller, ask for. False if something could not be. */
enum final_save { FINAL_SAVE_IF_CONFIGURED, FINAL_SAVE_ALWAYS, FINAL_SAVE_NEVER };
bool steward_finish(enum final_save save);
