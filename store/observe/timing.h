/* Counts and times commands (bench/run observe).
 *
 * Reading the clock costs a seventh of a pipelined GET. So while the watchdog's pulse beats, a command that
 * was quick when last timed goes untimed for some dozens of calls, which its next sample stands for. None
 * that is slow escapes: the pulse moves while it runs, and then the clock is read at once. Without a pulse,
 * which is whenever the load is light, every call is timed. */
#pragma once

#include "core/base/clock.h"
#include "store/engine/batch.h"
#include "store/exec/stats.h"
#include "store/observe/watchdog.h"

static inline struct stopwatch stopwatch_now(void) {
    return (struct stopwatch){.pulse = watchdog_pulse(), .read_at = clock_ticks()};
}

static ALWAYS_INLINE bool timing_is_due(const struct command_stats *counts, unsigned pulse) {
    return counter_get(&counts->calls) >= counts->next_timed_call || !pulse;
}

/* For a split step, whose lanes must agree. */
bool timing_passes_over(const struct batch *batch, const struct step *step);

/* Each of these reads the clock, and accounts for the time since `watch` was last read. The call has been
 * counted. */

/* That was all c->step's. */
void timing_lap(struct call *c, struct stopwatch *watch);
/* That was c->step's and perhaps other untimed steps' before it. If one was slow, it was this one. */
void timing_lap_untimed(struct call *c, struct stopwatch *watch);
/* That was this lane's share of c->step, which spans lanes and is counted only when its batch has ended. */
void timing_lap_piece(struct call *c, struct stopwatch *watch);

/* For a step that runs by itself: inside another, or on admission. */
struct timing {
    struct stopwatch watch;
    bool timed;
};

static ALWAYS_INLINE struct timing timing_begin(struct call *c) {
    struct stats *stats = c->stats;
    unsigned pulse = watchdog_pulse();
    bool timed = timing_is_due(&stats->by_command[c->command->id], pulse);
    if (timed || pulse != stats->latest.pulse) stats->latest = stopwatch_now();
    return (struct timing){stats->latest, timed};
}

static ALWAYS_INLINE void timing_end(struct call *c, struct timing *timing) {
    counter_add(&c->stats->by_command[c->command->id].calls, 1);
    if (timing->timed)
        timing_lap(c, &timing->watch);
    else if (UNLIKELY(watchdog_pulse() != timing->watch.pulse))
        timing_lap_untimed(c, &timing->watch);
}

/* On the batch's own thread, once it has run and while its callers are still in it. */
void timing_end_batch(struct batch *batch);

int64_t timing_ns_between(uint64_t start_ticks, uint64_t end_ticks);
/* The rate of ticks is known the better the longer the process has run. */
void timing_calibrate(void);
/* After slowlog-log-slower-than or latency-monitor-threshold has changed. */
void timing_thresholds_moved(void);
