/* Runs a lane, for whoever holds its shard. */
#include "store/blocking/waiter.h"
#include "store/engine/batch.h"
#include "store/engine/journal.h"
#include "store/engine/lookahead.h"
#include "store/engine/moment.h"
#include "store/exec/reply.h"
#include "store/exec/stats.h"
#include "store/hotkeys/session.h"
#include "store/keyspace/shard.h"
#include "store/memory/budget.h"
#include "store/observe/timing.h"
#include "store/pubsub/tracking.h"

void lane_add_result(struct lane *lane, int64_t number, bool changed) {
    *VEC_PUSH(&lane->results) =
        (struct result){lane->replies.len, number, (uint32_t)lane->records.count, changed};
}

static void run_split_whole(struct call *c) {
    const struct command *command = c->command;
    int stride = command->keys[0].step;
    if ((c->argc - 1) % stride) {
        reply_arity_error(c);
        return;
    }
    if (command->join == JOIN_IN_ORDER) reply_array(c, (size_t)((c->argc - 1) / stride));
    int64_t sum = 0;
    bool changed = false;
    for (int arg = 1; arg < c->argc; arg += stride) {
        c->changed = false;
        sum += command->each(c, arg);
        changed |= c->changed;
    }
    c->changed = changed;
    if (command->join == JOIN_SUM) reply_int(c, sum);
    if (command->join == JOIN_OK) reply_ok(c);
}

static ALWAYS_INLINE void invoke(struct call *c, bool is_framed) {
    const struct command *command = c->command;
    c->changed = c->restated = false;
    if (LIKELY(command->handler))
        command->handler(c);
    else
        run_split_whole(c);
    if (journal_is_on() && c->changed && !c->restated && !c->unjournalled)
        (is_framed ? journal_record_framed : journal_record)(c->lane, c->db_index, c->argv, (size_t)c->argc);
    if (UNLIKELY(c->tracks)) tracking_note_command(c);
}

static void count_failure(struct call *c) {
    counter_add(&c->stats->by_command[c->command->id].failed, c->failed);
    c->failed = false;
}

void call_invoke(struct call *c) {
    c->failed = false;
    invoke(c, false);
    count_failure(c);
}

void call_nested(struct call *c, const struct step *step) {
    struct call inner = *c;
    call_begin_step(&inner, step);
    inner.nested = true;
    inner.hashed_arg = -1;
    inner.likely_ref = REF_NONE;
    struct timing timing = timing_begin(&inner);
    call_invoke(&inner);
    timing_end(&inner, &timing);
    c->followed_up |= inner.followed_up;
    c->tracks = inner.tracks;
}

void *call_surveyed(struct call *c, int shard) {
    if (c->step->bundle) return c->step->bundle->surveys[shard];
    struct call on_shard = *c;
    on_shard.shard = &shards[shard];
    void *result = c->command->survey(&on_shard);
    c->followed_up |= on_shard.followed_up;
    return result;
}

void call_mend_overflow(struct call *c) {
    if (!c->out->overflowed) return;
    output_truncate(c->out, c->out->reply_start);
    c->out->overflowed = false;
    reply_error(c, ERR_REPLY_TOO_LARGE);
}

static NOINLINE void follow_up(struct call *c) {
    call_mend_overflow(c);
    count_failure(c);
    if (c->lane->written_queues.count) waiters_serve(c);
    arena_reset(c->scratch);
    c->followed_up = false;
}

static ALWAYS_INLINE void run_op(struct call *c, const struct op *op) {
    call_begin_step(c, op->step);
    c->tracks = op->step->tracks;
    c->hashed_arg = op->arg;
    c->hash = op->hash;
    c->hashed_db = op->db;
    c->out->reply_start = c->out->len;

    int64_t number = 0;
    if (UNLIKELY(mem_is_tight()) && op->action == ACTION_RUN && !budget_make_room(c)) {
        reply_error(c, ERR_OUT_OF_MEMORY); /* Memory ran out after admission, as it can within a pipeline. */
    } else if (op->action == ACTION_RUN) {
        invoke(c, op->step->is_framed);
    } else if (UNLIKELY(op->action == ACTION_SURVEY)) {
        op->step->bundle->surveys[c->shard->index] = c->command->survey(c);
        arena_reset(c->scratch);
        return;
    } else {
        c->changed = false;
        number = c->command->each(c, op->arg);
        if (UNLIKELY(c->tracks)) tracking_note_key(c, op->arg);
    }
    if (UNLIKELY(c->followed_up | c->out->overflowed)) follow_up(c);
    lane_add_result(c->lane, number, c->changed);
}

/* Whether other lanes may spend time on the same step. */
static ALWAYS_INLINE bool is_piece_of_step(const struct op *op) {
    if (LIKELY(op->action == ACTION_RUN)) return op->arg < 0 && op->step->command->survey;
    return op->action == ACTION_SURVEY || step_has_pieces(op->step);
}

/* Relaxed: the watchdog only tells the log. */
static ALWAYS_INLINE void show_running(struct stats *stats, const struct command *command) {
    atomic_store_explicit(&stats->running, command, memory_order_relaxed);
}

static ALWAYS_INLINE void run_and_time(struct call *c, const struct op *ops, size_t count,
                                       bool charges_keys) {
    struct stats *stats = c->stats;
    struct prefetcher prefetcher = {ops, count, c->lane->batch->secret};
    struct stopwatch watch = stopwatch_now();
    uint64_t start = watch.read_at;
    bool watch_lags = false; /* Untimed ops have run since it was read. */
    counter_set(&stats->moved_at_ticks, (int64_t)start);
    watchdog_note_work();
    size_t first_result = c->lane->results.count;
    for (size_t i = 0; i < count; i++) {
        const struct op *op = &ops[i];
        if (i % LOOKAHEAD_OPS == 0) prefetch_for(&prefetcher, i);
        if (op->action == ACTION_NONE) continue;
        bool is_piece = is_piece_of_step(op);
        struct command_stats *counts = &stats->by_command[op->step->command->id];
        bool timed =
            UNLIKELY(is_piece) ? !op->step->untimed || !watch.pulse : timing_is_due(counts, watch.pulse);
        if (UNLIKELY(timed) && watch_lags) timing_lap_untimed(c, &watch);
        show_running(stats, op->step->command);
        struct hotkeys_probe probe = charges_keys ? hotkeys_probe(c) : (struct hotkeys_probe){0};
        c->likely_ref = *likely_ref(&prefetcher, i);
        run_op(c, op);
        if (charges_keys) hotkeys_charge(c, op, probe);
        counter_add(&counts->calls, !is_piece);
        watch_lags = !timed && watchdog_pulse() == watch.pulse;
        if (LIKELY(watch_lags)) continue;
        if (!timed)
            timing_lap_untimed(c, &watch);
        else if (!is_piece)
            timing_lap(c, &watch);
        else if (i + 1 == count || op[1].step != op->step || op[1].action == ACTION_NONE)
            timing_lap_piece(c, &watch);
        counter_set(&stats->moved_at_ticks, (int64_t)watch.read_at);
    }
    if (watch_lags) timing_lap_untimed(c, &watch);
    show_running(stats, NULL);
    stats_add(stats, STAT_OPERATIONS, (int64_t)(c->lane->results.count - first_result));
    int64_t busy_ns = timing_ns_between(start, watch.read_at);
    stats_add(stats, STAT_BUSY_NS, busy_ns);
    c->lane->busy_ns += busy_ns;
}

/* A second copy of the loop, so that the first pays nothing for HOTKEYS. */
static NOINLINE void run_and_charge_keys(struct call *c, const struct op *ops, size_t count) {
    run_and_time(c, ops, count, true);
}

static void run_ops(struct lane *lane, size_t first, size_t end, const struct meeting *meeting) {
    if (first == end) return;
    struct shard *shard = &shards[lane->part.shard];
    struct call c = {.out = &lane->replies,
                     .lane = lane,
                     .stats = shard->stats,
                     .scratch = &shard->scratch,
                     .meeting = meeting,
                     .shard = shard};
    moment_from_stamp(&c, lane->batch->stamp.time_ms);
    if (UNLIKELY(hotkeys_is_on()))
        run_and_charge_keys(&c, lane->ops.items + first, end - first);
    else
        run_and_time(&c, lane->ops.items + first, end - first, false);
    budget_review(shard, c.now_ms);
    for (int i = 0; meeting && i < meeting->member_count; i++)
        budget_review(&shards[meeting->members[i]], c.now_ms);
}

bool lane_run(struct sender *runner, struct part *part) {
    struct lane *lane = CONTAINER_OF(part, struct lane, part);
    while (lane->next_stop < lane->stops.count) {
        struct stop stop = lane->stops.items[lane->next_stop++];
        struct joint *joint = stop.joint;
        run_ops(lane, lane->next_op, stop.before_op, NULL);
        lane->next_op = joint->host == lane ? joint->end_op : stop.before_op;

        shards[part->shard].meeting = &joint->meeting;
        if (!meeting_arrive(&joint->meeting)) return false;
        run_ops(joint->host, joint->first_op, joint->end_op, &joint->meeting);
        for (int i = 0; i < joint->meeting.member_count; i++)
            shards[joint->meeting.members[i]].meeting = NULL;
        meeting_adjourn(runner, &joint->meeting, part);
    }
    run_ops(lane, lane->next_op, lane->ops.count, NULL);
    return true;
}
