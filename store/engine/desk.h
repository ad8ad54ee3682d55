/* Where one thread hands in batches and gets them back. It also sends its own shard's chores. */
#pragma once

#include "core/base/counter.h"
#include "store/engine/batch.h"

struct desk {
    struct sender sender;
    struct stats *stats;
    int in_flight;
    struct batch *spares;
    struct link set_aside, stamped;
    BUFFER_VEC(struct op) listed_keys; /* The planner's. */
    size_t recent_ops, recent_ns;      /* Of its latest batches, each counting half as much as the next. */

    struct link sleepers, held, parcels;
    struct counter sleeper_count;
    struct signal wake_sleepers, mark_moved;
    atomic_bool holds_replies;

    VEC(struct caller *) mailed; /* By the mail in hand. */
    atomic_int mail_backlog;     /* Of its own batches. */

    struct caller janitor;
    struct signal chores_moved;
    struct timer chores_timer;
    bool chores_due;
};

extern struct desk **desks; /* By shard. */

/* Once, before any thread starts. */
void engine_init(int shard_count);
/* On its own thread. Every desk is ready before any sends. */
void desk_init(struct desk *desk, int index, int node, struct loop *loop);

/* NULL while too many are in flight. It holds the desk's own work already. */
struct batch *desk_open(struct desk *desk);
/* Each caller's `attend` hook follows, from a task of the desk's loop. */
void desk_submit(struct batch *batch);
/* From any thread: the batch has run, and its replies may leave. */
void desk_return(struct batch *batch);
/* Frees the buffers of its spare batches, which are as large as the busiest moment made them. */
void desk_rest(struct desk *desk);

/* While a script holds every shard, what admission can answer must not wait for a batch in flight. So this
 * batch opens whatever the limit. If it turns out to need a shard it is kept, until desk_send_set_aside(). */
struct batch *desk_open_aside(struct desk *desk);
void desk_answer_or_set_aside(struct batch *batch);
void desk_send_set_aside(struct desk *desk);
/* Set by whoever runs the threads. A busy script calls it, to have its own thread's callers answered. */
extern void (*desk_pump)(void);

/* On admission, with the verdict NOT_YET: the caller offers nothing more until desks_wake_sleepers() or until
 * this monotonic time, if that is not 0. It may be woken early, and then simply asks again. */
void desk_sleep(struct caller *caller, int64_t until_us);
/* The same for a blocking command, with a time-out in which 0 is none: false once that has passed since it
 * first asked. When it stops asking it answers with caller->wait_error if that is set, and ends the wait. */
bool desk_wait(struct caller *caller, int64_t timeout_ms);
void desk_end_wait(struct caller *caller);
/* In an alone step. False if it was not waiting. */
bool desk_cut_wait_short(struct caller *caller, const char *error);
void desk_end_sleep(struct caller *caller);
/* From any thread. */
void desks_wake_sleepers(void);
int64_t desks_sleeper_count(void);

static inline bool desk_has_own_work(const struct desk *desk) {
    return desk->chores_due || !link_alone(&desk->parcels);
}
