/* A waiter's own thread: its time-out, its errands and the delivery of its reply. */
#include "store/blocking/waiter.h"

#include "core/base/clock.h"
#include "store/blocking/filter.h"
#include "store/engine/desk.h"
#include "store/engine/hold.h"
#include "store/exec/stats.h"
#include "store/history/history.h"

static _Atomic int64_t blocked_count;

int64_t waiters_count(void) { return atomic_load(&blocked_count); }

static void let_go(struct waiter *waiter) {
    if (atomic_fetch_sub(&waiter->holders, 1) > 1) return;
    waiter_filter_leave(&waiter->filtered);
    VEC_FREE(&waiter->filtered.hashes);
    output_free(&waiter->reply);
    mem_free(waiter);
}

static void deliver(struct waiter *waiter) {
    struct caller *caller = waiter->step.caller;
    size_t first_byte = caller->replies.len;
    if (!waiter->step.muted)
        output_take(&caller->replies, &waiter->reply, 0, waiter->reply.len, &(size_t){0});
    caller->wrote_mark = MAX(caller->wrote_mark, waiter->mark);
    caller->wrote_offset = history_offset();
    hold_replies(caller, first_byte, waiter->mark);
    loop_clear_timer(waiter->loop, &waiter->timer);
    caller->waiter = NULL;
    waiter->released = true;
    atomic_fetch_sub(&blocked_count, 1);
    counter_add(&caller->desk->stats->waiters_with_timeout, -(waiter->give_up_at_us != INT64_MAX));
    let_go(waiter);
}

static void ask_for(struct waiter *waiter, enum wait_errand errand) {
    waiter->errand = MAX(waiter->errand, errand);
    waiter->step.caller->hooks->attend(waiter->step.caller);
}

static void on_timer(struct timer *timer) {
    struct waiter *waiter = CONTAINER_OF(timer, struct waiter, timer);
    ask_for(waiter, timer->at_us == waiter->give_up_at_us ? ERRAND_GIVE_UP : ERRAND_RETRY);
}

static int64_t saturating_add(int64_t a, int64_t b) { return b > INT64_MAX - a ? INT64_MAX : a + b; }

void waiter_settle(struct waiter *waiter) {
    int64_t now_us = clock_monotonic_us();
    if (!waiter->settled) {
        waiter->settled = true;
        waiter->timer.fire = on_timer;
        waiter->give_up_at_us = waiter->timeout_us ? saturating_add(now_us, waiter->timeout_us) : INT64_MAX;
        atomic_fetch_add(&blocked_count, 1);
        counter_add(&waiter->step.caller->desk->stats->waiters_with_timeout,
                    waiter->give_up_at_us != INT64_MAX);
    }
    if (waiter->answered) {
        deliver(waiter);
        return;
    }
    int64_t at_us = waiter->give_up_at_us, retry_at_ms = atomic_load(&waiter->retry_at_ms);
    if (retry_at_ms) {
        int64_t left_ms = retry_at_ms - order_time_ms();
        int64_t retry_at_us = now_us + MIN(MAX(left_ms, 1), INT32_MAX) * 1000;
        at_us = MIN(at_us, retry_at_us);
    }
    if (at_us != INT64_MAX && waiter->errand_sent != ERRAND_GIVE_UP)
        loop_set_timer(waiter->loop, &waiter->timer, at_us);
}

static void on_notice(struct task *task) {
    struct wait_notice *notice = CONTAINER_OF(task, struct wait_notice, task);
    struct waiter *waiter = notice->waiter;
    struct caller *caller = waiter->step.caller;
    if (notice->finished) waiter->mark = notice->mark;
    if (waiter->released) {
        /* A late request to try again. */
    } else if (!notice->finished) {
        ask_for(waiter, ERRAND_RETRY);
    } else if (caller->in_batch) {
        waiter->answered = true;
    } else {
        deliver(waiter);
        caller->hooks->attend(caller);
    }
    mem_free(notice);
    let_go(waiter);
}

void waiter_notify(struct call *c, struct waiter *waiter) {
    atomic_fetch_add(&waiter->holders, 1);
    struct wait_notice notice = {.task.run = on_notice, .waiter = waiter, .finished = waiter->finished};
    *VEC_PUSH(&c->lane->notices) = mem_dup(&notice, sizeof notice);
}

void waiters_send_notices(struct lane *lane, uint64_t mark) {
    VEC_EACH (notice, &lane->notices) {
        (*notice)->mark = mark;
        loop_post((*notice)->waiter->loop, &(*notice)->task);
    }
    lane->notices.count = 0;
}

bool waiter_has_errand(const struct waiter *waiter) {
    return waiter->errand_sent != ERRAND_GIVE_UP && (waiter->errand || waiter->step.caller->gone);
}

static void run_errand(struct call *c) {
    struct waiter *waiter = c->step->bundle->waiter;
    if (waiter->errand_sent == ERRAND_RETRY)
        waiter_retry(c, waiter);
    else
        waiter_give_up(c, waiter, NULL);
}

static struct command errand_command = {.name = "unblock", .handler = run_errand};

void waiters_init(void) { command_adopt_internal(&errand_command); }

void waiter_admit_errand(struct waiter *waiter, struct batch *batch) {
    waiter->errand_sent = waiter->step.caller->gone ? ERRAND_GIVE_UP : waiter->errand;
    waiter->errand = ERRAND_NONE;
    struct bundle *bundle =
        step_bundle(batch, batch_admit_internal(batch, waiter->step.caller, &errand_command));
    bundle->waiter = waiter;
    bundle->children = &waiter->step; /* For planning: it needs the shards that the command needs. */
    bundle->child_count = 1;
}
