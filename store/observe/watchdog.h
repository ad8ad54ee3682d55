/* A thread that looks at the shards while there is traffic, and sleeps when there is none. It logs a shard
 * that is stuck, and under heavy load it beats the pulse that lets most commands go untimed (timing.h). */
#pragma once

#include <stdatomic.h>

#include "core/base/base.h"

extern struct watchdog_signs {
    _Alignas(CACHE_LINE) atomic_uint pulse;
    atomic_bool asleep;
} watchdog_signs;

void watchdog_start(void);
void watchdog_wake(void);
/* From a shard, now and then while there is no pulse: a burst may be over before the watchdog would look. */
void watchdog_note_timed_calls(int64_t count, int64_t in_ns);
/* In an alone step: the pulse beats twice in this time. If it is too short for that, there is no pulse. */
void watchdog_set_slow_ns(int64_t ns);
/* From any thread. */
bool watchdog_sees_stuck_shard(void);

/* Relaxed: it goes on looking for a while after it says that it sleeps. */
static inline void watchdog_note_work(void) {
    if (UNLIKELY(atomic_load_explicit(&watchdog_signs.asleep, memory_order_relaxed))) watchdog_wake();
}

/* 0 while it does not beat. Relaxed: it orders nothing. */
static inline unsigned watchdog_pulse(void) {
    return atomic_load_explicit(&watchdog_signs.pulse, memory_order_relaxed);
}
