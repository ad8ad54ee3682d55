#include "store/observe/timing.h"

#include <stdlib.h>

#include "core/base/hash.h"
#include "core/config/setting.h"
#include "store/engine/desk.h"
#include "store/engine/rules.h"
#include "store/observe/events.h"
#include "store/observe/histogram.h"
#include "store/observe/slowlog.h"

enum {
    QUICK_NS = 2000,
    UNTIMED_CALLS_MIN = 32,
    UNTIMED_CALLS_SPREAD = 64, /* Lest the samples fall in step with a client's pattern. */
    UNTIMED_SHARE = 16,        /* A rare command's samples lag its calls by at most one part in this. */
    UNTIMED_ARGS_MAX = 64,     /* A longer step might be slow though none of its keys is. */
    SLOW_NOTES_MIN = 4096,
    CALLS_PER_RATE = 4096,
};

SETTING(latency_tracking, .name = "latency-tracking", .type = SETTING_BOOL, .initial = "yes",
        .flags = SETTING_LIVE, .doc = "Whether each command keeps a histogram of its durations.");

static _Atomic double ns_per_tick;
static int64_t slow_ns; /* The lower of the two thresholds. */

void timing_calibrate(void) { atomic_store(&ns_per_tick, 1000 / clock_ticks_per_us()); }

int64_t timing_ns_between(uint64_t start_ticks, uint64_t end_ticks) {
    int64_t ticks = (int64_t)(end_ticks - start_ticks); /* Two cores' counters may differ a little. */
    return (int64_t)((double)MAX(ticks, 0) * atomic_load_explicit(&ns_per_tick, memory_order_relaxed));
}

void timing_thresholds_moved(void) {
    slow_ns = MIN(slowlog_threshold_ns(), events_threshold_ns());
    watchdog_set_slow_ns(slow_ns);
}

static int64_t lap_ns(struct stats *stats, struct stopwatch *watch) {
    uint64_t start = watch->read_at;
    stats->latest = *watch = stopwatch_now();
    return timing_ns_between(start, watch->read_at);
}

static void add_to_histogram(struct command_stats *counts, int64_t ns, int64_t calls) {
    struct histogram *histogram = atomic_load_explicit(&counts->histogram, memory_order_relaxed);
    if (UNLIKELY(!histogram)) {
        histogram = memset(mem_realloc_buffer(NULL, sizeof *histogram), 0, sizeof *histogram);
        atomic_store(&counts->histogram, histogram);
    }
    histogram_add(histogram, ns, calls);
}

/* A script can run any number of commands, and the log keeps only the latest. */
static void drop_old_notes(struct lane *lane) {
    size_t kept = lane->slow_notes.count / 2, dropped = lane->slow_notes.count - kept;
    if (kept < MAX(slowlog_capacity(), (size_t)SLOW_NOTES_MIN)) return;
    struct slow_note *notes = lane->slow_notes.items;
    for (size_t i = 0; i < dropped; i++) slowlog_entry_free(notes[i].entry);
    memmove(notes, notes + dropped, kept * sizeof *notes);
    lane->slow_notes.count = kept;
}

static NOINLINE void note_slow(struct call *c, int64_t ns) {
    const struct command *command = c->command;
    if (c->step->replays && rules_now() & 1U << RULE_LOADING) return;
    if (command->id == command_count()) {
        event_note(EVENT_UPKEEP, ns);
        return;
    }
    event_note(command->flags & CMD_FAST ? EVENT_FAST_COMMAND : EVENT_COMMAND, ns);
    if (ns < slowlog_threshold_ns() || command->flags & CMD_SKIP_SLOWLOG) return;

    struct command_stats *counts = &c->stats->by_command[command->id];
    counter_add(&counts->slow_calls, 1);
    counter_add(&counts->slow_ns, ns);
    counter_set(&counts->slowest_ns, MAX(counter_get(&counts->slowest_ns), ns));

    struct lane *lane = c->lane;
    drop_old_notes(lane);
    size_t step = c->nested ? SIZE_MAX : (size_t)(c->step - lane->batch->steps.items);
    *VEC_PUSH(&lane->slow_notes) =
        (struct slow_note){slowlog_entry_new(c->step, ns), step, lane->results.count, c->scripted};
}

static void record(struct call *c, int64_t ns) {
    struct command_stats *counts = &c->stats->by_command[c->command->id];
    int64_t calls = counter_get(&counts->calls), timed_calls = counter_get(&counts->timed_calls);
    /* Every slow call is caught, so it stands for no other. */
    int64_t weight = ns >= slow_ns ? MIN(calls - timed_calls, 1) : calls - timed_calls;
    counter_set(&counts->timed_calls, timed_calls + weight);
    counter_add(&counts->ns, ns * weight);
    if (setting_latency_tracking.number) add_to_histogram(counts, ns, weight);

    int64_t untimed = UNTIMED_CALLS_MIN + (int64_t)(c->stats->latest.read_at >> 3) % UNTIMED_CALLS_SPREAD;
    counts->next_timed_call = calls + (ns < QUICK_NS ? MIN(untimed, calls / UNTIMED_SHARE) : 0);
    if (UNLIKELY(ns >= slow_ns)) note_slow(c, ns);
}

static void note_rate(struct stats *stats, const struct stopwatch *watch) {
    if (watch->pulse || ++stats->pulseless_calls % CALLS_PER_RATE) return;
    watchdog_note_timed_calls(CALLS_PER_RATE, timing_ns_between(stats->rate_taken_at_ticks, watch->read_at));
    stats->rate_taken_at_ticks = watch->read_at;
}

void timing_lap(struct call *c, struct stopwatch *watch) {
    record(c, lap_ns(c->stats, watch));
    note_rate(c->stats, watch);
}

static void add_piece(struct call *c, int64_t ns) {
    size_t step = (size_t)(c->step - c->lane->batch->steps.items);
    *VEC_PUSH(&c->lane->pieces) = (struct timed_piece){step, ns};
}

void timing_lap_untimed(struct call *c, struct stopwatch *watch) {
    int64_t ns = lap_ns(c->stats, watch);
    if (LIKELY(ns < slow_ns)) return;
    if (!c->nested && step_has_pieces(c->step))
        add_piece(c, ns);
    else
        record(c, ns);
}

void timing_lap_piece(struct call *c, struct stopwatch *watch) {
    add_piece(c, lap_ns(c->stats, watch));
    note_rate(c->stats, watch);
}

bool timing_passes_over(const struct batch *batch, const struct step *step) {
    const struct command_stats *counts = &batch->desk->stats->by_command[step->command->id];
    bool was_quick = counts->next_timed_call > counter_get(&counts->timed_calls);
    return watchdog_pulse() && was_quick && step->argc <= UNTIMED_ARGS_MAX &&
           random_derive(batch->secret, (uintptr_t)step->argv) % UNTIMED_CALLS_MIN;
}

static struct lane *lane_at(struct batch *batch, size_t index) {
    return index < batch->parts.count ? CONTAINER_OF(batch->parts.items[index], struct lane, part)
                                      : &batch->front;
}

static void count_split_steps(struct batch *batch) {
    int64_t *sums_ns = NULL;
    for (size_t i = 0; i < batch->parts.count; i++) {
        struct lane *lane = lane_at(batch, i);
        if (!lane->pieces.count) continue;
        size_t size = batch->steps.count * sizeof *sums_ns;
        if (!sums_ns) sums_ns = memset(arena_alloc(&batch->arena, size), 0, size);
        VEC_EACH (piece, &lane->pieces) sums_ns[piece->step] += MAX(piece->ns, 1);
        lane->pieces.count = 0;
    }
    if (!sums_ns && !batch->has_split_steps) return;
    struct call c = {.lane = &batch->front, .stats = batch->desk->stats};
    for (size_t i = 0; i < batch->steps.count; i++) {
        int64_t ns = sums_ns ? sums_ns[i] : 0;
        c.step = &batch->steps.items[i];
        if (!ns && !step_has_pieces(c.step)) continue;
        c.command = c.step->command;
        counter_add(&c.stats->by_command[c.command->id].calls, 1);
        if (ns) record(&c, ns);
    }
}

static int in_order_of_running(const void *a, const void *b) {
    const struct slow_note *first = a, *second = b;
    if (first->step != second->step) return first->step < second->step ? -1 : 1;
    return (first->place > second->place) - (first->place < second->place);
}

/* A nested command's note names the result of the step that it ran in. The routes say which step that is. */
static void find_outer_steps(struct batch *batch, struct lane *lane) {
    struct slow_note *note = lane->slow_notes.items, *end = note + lane->slow_notes.count;
    struct lane *const *route = batch->routes.items;
    size_t results = 0;
    for (size_t step = 0; step < batch->steps.count; step++) {
        for (int i = step_result_count(&batch->steps.items[step]); i > 0; i--) results += *route++ == lane;
        for (; note < end && note->place < results; note++)
            if (note->step == SIZE_MAX) note->step = step;
    }
}

static NOINLINE void log_slow_steps(struct batch *batch) {
    VEC(struct slow_note) notes = {0};
    for (size_t i = 0; i <= batch->parts.count; i++) {
        struct lane *lane = lane_at(batch, i);
        if (lane->slow_notes.count) find_outer_steps(batch, lane);
        VEC_EACH (note, &lane->slow_notes) {
            note->place = notes.count;
            *VEC_PUSH(&notes) = *note;
        }
        VEC_FREE(&lane->slow_notes);
    }
    if (!notes.count) return;
    qsort(notes.items, notes.count, sizeof *notes.items, in_order_of_running);
    VEC_EACH (note, &notes)
        slowlog_add(note->entry, note->scripted ? NULL : batch->steps.items[note->step].caller);
    VEC_FREE(&notes);
}

void timing_end_batch(struct batch *batch) {
    count_split_steps(batch);
    size_t notes = 0;
    for (size_t i = 0; i <= batch->parts.count; i++) notes += lane_at(batch, i)->slow_notes.count;
    if (UNLIKELY(notes)) log_slow_steps(batch);
}
