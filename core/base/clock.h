#pragma once

#include "core/base/base.h"

/* Unix time. Commands take theirs from the call instead. */
int64_t clock_unix_us(void);
int64_t clock_monotonic_us(void);
static inline int64_t clock_seconds_since(int64_t monotonic_us) {
    return (clock_monotonic_us() - monotonic_us) / 1000000;
}
/* Unix time, but no earlier than `floor_us`, which was read before this call. A clock that is more than a
 * second behind it has been corrected, and is followed: to wait for it would stop time. */
int64_t clock_unix_us_from(int64_t floor_us);

/* Tests stop the clock that deadlines follow; 0 lets it run again. */
void clock_freeze(int64_t unix_ms);
int64_t clock_frozen_ms(void);

/* The cheapest counter that the CPU has, for timing commands. */
static inline uint64_t clock_ticks(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return (uint64_t)clock_monotonic_us();
#endif
}
double clock_ticks_per_us(void);
