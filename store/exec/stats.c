#include "store/exec/stats.h"

#include "core/base/vec.h"
#include "core/config/info.h"
#include "store/exec/command.h"
#include "store/observe/histogram.h"
#include "store/observe/tally.h"

static VEC(struct stats *) sets;
static struct tally errors = TALLY_INIT;

static size_t set_size(void) {
    return sizeof(struct stats) + (size_t)(command_count() + 1) * sizeof(struct command_stats);
}

struct stats *stats_new(void) {
    return *VEC_PUSH(&sets) = memset(mem_alloc_lines(set_size()), 0, set_size());
}

static int64_t sum_at(size_t offset) {
    int64_t sum = 0;
    VEC_EACH (set, &sets)
        sum += counter_get((const struct counter *)(const void *)((const char *)*set + offset));
    return sum;
}

#define SUM(member) sum_at(offsetof(struct stats, member))

int64_t stats_total(enum stat stat) { return SUM(totals[stat]); }

int64_t stats_commands_processed(void) {
    int64_t sum = 0;
    for (int id = 0; id < command_count(); id++) sum += SUM(by_command[id].calls);
    return sum;
}

struct command_totals stats_of_command(int id) {
    struct command_totals sum = {0};
    VEC_EACH (set, &sets) {
        const struct command_stats *counts = &(*set)->by_command[id];
        sum.calls += counter_get(&counts->calls);
        sum.ns += counter_get(&counts->ns);
        sum.timed_calls += counter_get(&counts->timed_calls);
        sum.rejected += counter_get(&counts->rejected);
        sum.failed += counter_get(&counts->failed);
        sum.slow_calls += counter_get(&counts->slow_calls);
        sum.slow_ns += counter_get(&counts->slow_ns);
        sum.slowest_ns = MAX(sum.slowest_ns, counter_get(&counts->slowest_ns));
    }
    return sum;
}

bool stats_histogram(int id, struct histogram *sum) {
    bool found = false;
    VEC_EACH (set, &sets) {
        const struct histogram *histogram = atomic_load(&(*set)->by_command[id].histogram);
        if (!histogram) continue;
        if (!found) memset(sum, 0, sizeof *sum);
        histogram_merge(sum, histogram);
        found = true;
    }
    return found && histogram_count(sum);
}

void stats_count_error(struct str code) { tally_add(&errors, code); }

INFO_FIELDS(command_totals, INFO_STATS) {
    info_int(out, "total_commands_processed", stats_commands_processed());
    info_int(out, "expired_subkeys", stats_total(STAT_EXPIRED_FIELDS));
    info_int(out, "expired_subkeys_active", stats_total(STAT_EXPIRED_UNREAD_FIELDS));
    info_int(out, "expired_keys", stats_total(STAT_EXPIRED_KEYS));
    info_int(out, "expired_keys_active", stats_total(STAT_EXPIRED_UNREAD_KEYS));
    info_int(out, "evicted_keys", stats_total(STAT_EVICTED_KEYS));
    info_int(out, "keyspace_hits", stats_total(STAT_HITS));
    info_int(out, "keyspace_misses", stats_total(STAT_MISSES));
    info_int(out, "total_error_replies", tally_total(&errors));
    info_int(out, "eventloop_duration_cmd_sum", stats_total(STAT_BUSY_NS) / 1000);
}

INFO_FIELDS(by_error, INFO_ERRORSTATS) { tally_write(&errors, out, "errorstat_"); }

/* The watchdog and the HTTP thread read on meanwhile. */
static void reset_command(struct command_stats *counts) {
    struct counter *counters[] = {&counts->calls,    &counts->ns,        &counts->timed_calls,
                                  &counts->rejected, &counts->failed,    &counts->slow_calls,
                                  &counts->slow_ns,  &counts->slowest_ns};
    for (size_t i = 0; i < ARRAY_LEN(counters); i++) counter_set(counters[i], 0);
    counts->next_timed_call = 0;
    struct histogram *histogram = atomic_load(&counts->histogram);
    for (int i = 0; histogram && i < HISTOGRAM_BUCKETS; i++) counter_set(&histogram->buckets[i], 0);
}

INFO_RESET(commands) {
    VEC_EACH (set, &sets) {
        /* Changes measure state, not traffic, and a thread that is not stopped reads them. */
        for (int stat = 0; stat < STAT_LIMIT; stat++)
            if (stat != STAT_CHANGES) counter_set(&(*set)->totals[stat], 0);
        for (int id = 0; id <= command_count(); id++) reset_command(&(*set)->by_command[id]);
    }
    tally_reset(&errors);
}
