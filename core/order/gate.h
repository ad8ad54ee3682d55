/* Stops every thread, with no batch in flight, so that one at a time can work alone. */
#pragma once

#include "core/loop/loop.h"

void gate_init(int thread_count);
void gate_join(int thread, struct loop *loop);

/* Asks for a stop. */
void gate_close(void);
/* While it is, a thread sends no batch. It keeps running its shard, and calls gate_pass() on each turn
 * once its own batches are back. */
bool gate_is_closed(void);
/* False until all threads have come this far. Then each one's `alone` runs, one after another, and the
 * gate opens. */
bool gate_pass(int thread, void (*alone)(void *context), void *context);

struct gate_job {
    void (*run)(struct gate_job *job);
    struct gate_job *next;
    atomic_bool is_posted;
};

/* From any thread: has the job run once, soon, while all other threads that have a loop are stopped. */
void gate_post(struct gate_job *job);
/* From a thread that has no loop: runs the job on one that has, while all the others are stopped. */
void gate_run_and_wait(void (*run)(void *context), void *context);
/* For alone work that waits on such a thread: runs the jobs that are waiting, now. */
void gate_run_jobs(void);
