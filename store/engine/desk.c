#include "store/engine/desk.h"

#include "core/base/clock.h"
#include "store/blocking/filter.h"
#include "store/blocking/waiter.h"

#include "store/access/monitor.h"
#include "store/engine/hold.h"
#include "store/engine/outlet.h"
#include "store/engine/parcel.h"
#include "store/engine/recall.h"
#include "store/engine/transaction.h"
#include "store/exec/stats.h"
#include "store/keyspace/chores.h"
#include "store/memory/budget.h"
#include "store/observe/timing.h"
#include "store/pubsub/listener.h"

enum {
    CHORES_GRAIN_MS = 10,        /* Deadlines that fall close together share a wake-up. */
    CHORES_SLEEP_MAX_MS = 10000, /* The wall clock may be set forward meanwhile. */
    KEPT_OPS_MAX = 16 << 10,
};

static struct command chores_command = {.name = "chores", .handler = chores_run_slice};
static struct stats **desk_stats;
struct desk **desks;
void (*desk_pump)(void);

static void part_done(struct sender *runner, struct part *part) {
    (void)runner;
    struct batch *batch = CONTAINER_OF(part, struct lane, part)->batch;
    if (batch->parts.count > 1 && atomic_fetch_sub(&batch->parts_left, 1) > 1) return;
    outlet_pass(batch);
}

void engine_init(int count) {
    commands_seal();
    command_adopt_internal(&chores_command);
    transactions_init();
    recall_init();
    parcels_init();
    waiters_init();
    shards_init(count);
    budget_init();
    order_init(count, (struct order_hooks){lane_run, part_done});
    outlet_init();
    listeners_init();
    monitor_init();
    desks = mem_zalloc((size_t)count * sizeof(void *));
    desk_stats = mem_alloc((size_t)count * sizeof(void *));
    for (int i = 0; i < count; i++) desk_stats[i] = stats_new();
    watchdog_start();
}

static void schedule_chores(struct desk *desk) {
    if (desk->janitor.in_batch) return;
    int64_t at_ms = chores_due_at_ms(&shards[desk->sender.index]), now_ms = order_time_ms();
    desk->chores_due = at_ms < now_ms;
    if (desk->chores_due || at_ms == DEADLINE_NONE) {
        loop_clear_timer(desk->sender.loop, &desk->chores_timer);
        return;
    }
    int64_t sleep_ms =
        MIN(at_ms - now_ms, CHORES_SLEEP_MAX_MS) / CHORES_GRAIN_MS * CHORES_GRAIN_MS + CHORES_GRAIN_MS;
    loop_set_timer(desk->sender.loop, &desk->chores_timer, clock_monotonic_us() + sleep_ms * 1000);
}

static void on_chores_moved(struct signal *signal) {
    schedule_chores(CONTAINER_OF(signal, struct desk, chores_moved));
}
static void on_chores_timer(struct timer *timer) {
    schedule_chores(CONTAINER_OF(timer, struct desk, chores_timer));
}
static void on_chores_run(struct caller *janitor) { schedule_chores(janitor->desk); }

static void on_sleep_timer(struct timer *timer) {
    struct caller *caller = CONTAINER_OF(timer, struct caller, sleep_timer);
    desk_end_sleep(caller);
    caller->hooks->attend(caller);
}

void desk_sleep(struct caller *caller, int64_t until_us) {
    if (!caller->asleep) link_append(&caller->desk->sleepers, &caller->sleeping);
    counter_add(&caller->desk->sleeper_count, !caller->asleep);
    caller->asleep = true;
    caller->sleep_timer.fire = on_sleep_timer;
    if (until_us) loop_set_timer(caller->desk->sender.loop, &caller->sleep_timer, until_us);
}

#define WAIT_MAX_MS ((int64_t)1 << 42) /* Over a century. */

bool desk_wait(struct caller *caller, int64_t timeout_ms) {
    int64_t now_us = clock_monotonic_us();
    if (!caller->wait_ends_us)
        caller->wait_ends_us = now_us + (timeout_ms ? MIN(timeout_ms, WAIT_MAX_MS) : WAIT_MAX_MS) * 1000;
    if (now_us >= caller->wait_ends_us) return false;
    desk_sleep(caller, caller->wait_ends_us);
    return true;
}

void desk_end_wait(struct caller *caller) {
    caller->wait_ends_us = 0;
    caller->wait_error = NULL;
}

bool desk_cut_wait_short(struct caller *caller, const char *error) {
    if (caller->wait_ends_us <= 1) return false;
    caller->wait_ends_us = 1;
    caller->wait_error = error;
    desks_wake_sleepers();
    return true;
}

void desk_end_sleep(struct caller *caller) {
    if (!caller->asleep) return;
    caller->asleep = caller->paused = false;
    link_remove(&caller->sleeping);
    counter_add(&caller->desk->sleeper_count, -1);
    loop_clear_timer(caller->desk->sender.loop, &caller->sleep_timer);
}

static void on_wake_sleepers(struct signal *signal) {
    LINK_EACH (link, &CONTAINER_OF(signal, struct desk, wake_sleepers)->sleepers)
        on_sleep_timer(&CONTAINER_OF(link, struct caller, sleeping)->sleep_timer);
}

void desks_wake_sleepers(void) {
    for (int i = 0; i < shard_count; i++) loop_signal(desks[i]->sender.loop, &desks[i]->wake_sleepers);
}

int64_t desks_sleeper_count(void) {
    int64_t count = 0;
    for (int i = 0; i < shard_count; i++) count += counter_get(&desks[i]->sleeper_count);
    return count;
}

void desk_init(struct desk *desk, int index, int node, struct loop *loop) {
    static const struct caller_hooks janitor_hooks = {.attend = on_chores_run};
    *desk = (struct desk){.stats = desk_stats[index],
                          .janitor = {.hooks = &janitor_hooks, .desk = desk, .resp = 2},
                          .chores_moved = {.run = on_chores_moved},
                          .chores_timer = {.fire = on_chores_timer}};
    order_join(&desk->sender, index, node, loop);
    link_init(&desk->sleepers);
    link_init(&desk->parcels);
    link_init(&desk->set_aside);
    link_init(&desk->stamped);
    desk->wake_sleepers.run = on_wake_sleepers;
    holds_init(desk);
    desks[index] = desk;
    shards[index].loop = loop;
    shards[index].chores_moved = &desk->chores_moved;
}

static void free_ops(struct lane *lane) {
    VEC_FREE(&lane->ops);
    VEC_FREE(&lane->results);
    VEC_FREE(&lane->records);
}

static void reset_lane(struct lane *lane) {
    lane->in_use = false;
    lane->next_op = lane->next_stop = lane->next_result = lane->next_byte = lane->next_splice =
        lane->next_record = 0;
    lane->results.count = lane->records.count = 0;
    lane->busy_ns = 0;
    output_reset(&lane->replies);
    if (lane->journal.len) output_reset(&lane->journal);
    if (lane->ops.capacity > KEPT_OPS_MAX) free_ops(lane);
}

static void finish(struct task *task) {
    struct batch *batch = CONTAINER_OF(task, struct batch, returned);
    struct desk *desk = batch->desk;
    link_remove(&batch->at_desk);

    timing_end_batch(batch);
    batch_gather(batch);
    desk->recent_ops /= 2;
    desk->recent_ns /= 2;
    VEC_EACH (part, &batch->parts) {
        struct lane *lane = CONTAINER_OF(*part, struct lane, part);
        desk->recent_ops += lane->ops.count;
        desk->recent_ns += (size_t)lane->busy_ns;
        if (lane->notices.count) waiters_send_notices(lane, batch->mark);
        reset_lane(lane);
    }
    reset_lane(&batch->front);
    for (struct bundle *bundle = batch->bundles; bundle; bundle = bundle->next)
        transaction_release_bundle(bundle);
    waiter_filter_leave(&batch->filtered);

    VEC_EACH (share, &batch->shares) {
        struct caller *caller = share->caller;
        caller->in_batch = false;
        if (caller->waiter) waiter_settle(caller->waiter);
        caller->hooks->attend(caller);
    }
    batch->bundles = NULL;
    batch->steps.count = batch->shares.count = batch->parts.count = 0;
    batch->stamp = (struct stamp){0};
    batch->mark = 0;
    batch->stream_offset = 0;
    if (batch->passing_journal.len) output_reset(&batch->passing_journal);
    batch->for_owners = batch->has_split_steps = batch->inside_fence = false;
    arena_reset(&batch->arena);
    if (batch->routes.capacity > KEPT_OPS_MAX) VEC_FREE(&batch->routes);
    if (desk->listed_keys.capacity > KEPT_OPS_MAX) VEC_FREE(&desk->listed_keys);
    batch->next_spare = desk->spares;
    desk->spares = batch;
    desk->in_flight--;
}

static void rest_lane(struct lane *lane) {
    output_free(&lane->replies);
    output_free(&lane->journal);
    output_free(&lane->push_text);
    VEC_FREE(&lane->pushes);
    free_ops(lane);
}

void desk_rest(struct desk *desk) {
    for (struct batch *batch = desk->spares; batch; batch = batch->next_spare) {
        for (int i = 0; i < shard_count; i++)
            if (batch->lanes[i]) rest_lane(batch->lanes[i]);
        rest_lane(&batch->front);
        output_free(&batch->passing_journal);
        arena_free(&batch->arena);
        VEC_FREE(&batch->steps);
        VEC_FREE(&batch->routes);
    }
}

void desk_return(struct batch *batch) { loop_post(batch->desk->sender.loop, &batch->returned); }

struct batch *desk_open_aside(struct desk *desk) {
    struct batch *batch = desk->spares;
    if (batch) {
        desk->spares = batch->next_spare;
    } else {
        batch = mem_alloc_lines(sizeof *batch);
        *batch = (struct batch){.desk = desk,
                                .lanes = mem_zalloc((size_t)shard_count * sizeof(void *)),
                                .front = {.batch = batch, .replies.bounded = true},
                                .returned = {.run = finish}};
    }
    return batch;
}

void desk_answer_or_set_aside(struct batch *batch) {
    VEC_EACH (step, &batch->steps) {
        if (step->form == STEP_ANSWERED) continue;
        link_append(&batch->desk->set_aside, &batch->at_desk);
        return;
    }
    batch->desk->in_flight++; /* Perhaps past the limit, but it enters no mailbox. */
    desk_submit(batch);
}

void desk_send_set_aside(struct desk *desk) {
    while (!link_alone(&desk->set_aside) && desk->in_flight < BATCHES_PER_SENDER) {
        struct batch *batch = CONTAINER_OF(desk->set_aside.next, struct batch, at_desk);
        link_remove(&batch->at_desk);
        desk->in_flight++;
        desk_submit(batch);
    }
}

struct batch *desk_open(struct desk *desk) {
    if (desk->in_flight >= BATCHES_PER_SENDER) return NULL;
    desk->in_flight++;
    struct batch *batch = desk_open_aside(desk);
    if (desk->chores_due && !desk->sender.alone) {
        desk->chores_due = false;
        batch_admit_internal(batch, &desk->janitor, &chores_command);
        batch_end_share(batch, &desk->janitor);
    }
    if (!link_alone(&desk->parcels) && !desk->sender.alone) parcel_admit_next(desk, batch);
    return batch;
}

void desk_submit(struct batch *batch) {
    link_append(&batch->desk->stamped, &batch->at_desk);
    /* Waiters may enter the filter as fast as we can plan, so the third plan does not depend on it. */
    for (int attempt = 0;; attempt++) {
        bool cautious = attempt == 2;
        uint64_t version = atomic_load(&waiter_filter_version);
        batch_plan(batch, cautious);
        if (!batch->parts.count) {
            desk_return(batch);
            return;
        }
        atomic_store_explicit(&batch->parts_left, (int)batch->parts.count, memory_order_relaxed);
        if (order_send(&batch->desk->sender, batch->parts.items, batch->parts.count, &batch->stamp,
                       cautious ? NULL : &waiter_filter_version, version))
            return;
    }
}
