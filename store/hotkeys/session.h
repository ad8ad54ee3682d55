/* A HOTKEYS session: which keys cost the most CPU time and traffic. Each shard keeps its own account.
 * Owner: it begins, is read and ends in alone steps, except that any shard may find that its time is up. */
#pragma once

#include "core/base/clock.h"
#include "store/engine/batch.h"
#include "store/hotkeys/heavy.h"
#include "store/keyspace/slot.h"

enum metric { METRIC_CPU, METRIC_NET, METRICS }; /* In clock ticks, and in bytes of requests and replies. */
/* Each is a part of the one after it. */
enum scope { SCOPE_SAMPLED, SCOPE_SELECTED, SCOPE_ALL, SCOPES };

struct hotkeys_plan {
    bool metrics[METRICS];
    int64_t top_count, sample_ratio, duration_s; /* A duration of 0 has no end. */
    bool selects_slots;
    struct slot_set slots;
};

struct hotkeys_account {
    _Alignas(CACHE_LINE) struct heavy keys[METRICS];
    int64_t totals[METRICS][SCOPES];
    uint64_t own_ticks; /* Spent on keeping this account, and not yet published. */
};

struct hotkeys_moment {
    int64_t unix_ms, user_cpu_ms, system_cpu_ms;
};

struct hotkeys_session {
    struct hotkeys_plan plan;
    struct hotkeys_moment began, ended;
    struct hotkeys_account accounts[]; /* By shard. */
};

extern struct hotkeys_session *hotkeys; /* NULL if there is none, running or ended. */
extern atomic_bool hotkeys_running;

void hotkeys_start(const struct hotkeys_plan *plan, int64_t now_ms);
/* Ends it if its duration has passed. Returns whether it is still running. */
bool hotkeys_goes_on(int64_t now_ms);
void hotkeys_stop(int64_t now_ms);
void hotkeys_forget(void);
struct hotkeys_moment hotkeys_moment_at(int64_t now_ms);

/* Relaxed: only an alone step sets it, and a shard that misses its end finds that out for itself. */
static inline bool hotkeys_is_on(void) {
    return atomic_load_explicit(&hotkeys_running, memory_order_relaxed);
}

struct hotkeys_probe {
    uint64_t ticks;
    size_t reply_bytes;
};

static inline struct hotkeys_probe hotkeys_probe(const struct call *c) {
    return (struct hotkeys_probe){clock_ticks(), output_size(c->out)};
}

/* Charges what has been spent since the probe to the op's keys. EXEC charges each of its commands itself. */
void hotkeys_charge(struct call *c, const struct op *op, struct hotkeys_probe probe);
