/* What commands count. Each shard has a set, and so has each thread for what it answers on admission. */
#pragma once

#include "core/base/counter.h"
#include "core/base/str.h"

enum stat {
    STAT_HITS,
    STAT_MISSES,
    STAT_EXPIRED_KEYS,
    STAT_EXPIRED_FIELDS,
    STAT_EVICTED_KEYS,
    STAT_CHANGES,
    STAT_EXPIRED_UNREAD_KEYS,
    STAT_EXPIRED_UNREAD_FIELDS,
    STAT_FREED_IN_SLICES,
    STAT_OPERATIONS, /* A command, or one key of a split one. */
    STAT_BUSY_NS,
    STAT_LIMIT,
};

struct histogram;

/* All that an untimed call touches comes first. */
struct command_stats {
    struct counter calls;
    int64_t next_timed_call;
    struct counter ns, timed_calls; /* How many calls the samples so far stand for. */
    _Atomic(struct histogram *) histogram;
    struct counter rejected, failed, slow_calls, slow_ns, slowest_ns;
};

/* A reading of the clock, and the watchdog's pulse just before. */
struct stopwatch {
    unsigned pulse;
    uint64_t read_at;
};

struct stats {
    struct counter totals[STAT_LIMIT];
    struct counter watching_callers, waiters_with_timeout; /* Of a thread's own callers, now. */
    struct stopwatch latest;
    uint64_t pulseless_calls, rate_taken_at_ticks;
    /* For the watchdog: what the shard is running, if anything, and when it last got on. */
    _Atomic(const struct command *) running;
    struct counter moved_at_ticks;
    struct command_stats by_command[]; /* By id. Internal commands share the slot after the last. */
};

struct command_totals {
    int64_t calls, ns, timed_calls, rejected, failed, slow_calls, slow_ns, slowest_ns;
};

/* Only at start-up. The set is included in INFO from then on. */
struct stats *stats_new(void);
int64_t stats_total(enum stat stat);
int64_t stats_commands_processed(void);
struct command_totals stats_of_command(int id);
/* False, and the sum is undefined, if no call has been timed. */
bool stats_histogram(int id, struct histogram *sum);
/* From any thread. */
void stats_count_error(struct str code);

static inline void stats_add(struct stats *stats, enum stat stat, int64_t amount) {
    counter_add(&stats->totals[stat], amount);
}
