#include "core/base/clock.h"

#include <time.h>

#include "core/base/counter.h"

static struct counter frozen_ms;
static uint64_t start_ticks;
static int64_t start_us;

static int64_t read_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_unix_us(void) { return read_us(CLOCK_REALTIME); }
int64_t clock_monotonic_us(void) { return read_us(CLOCK_MONOTONIC); }
void clock_freeze(int64_t unix_ms) { counter_set(&frozen_ms, unix_ms); }
int64_t clock_frozen_ms(void) { return counter_get(&frozen_ms); }

int64_t clock_unix_us_from(int64_t floor_us) {
    int64_t now_us = clock_unix_us();
    return floor_us - now_us > 1000000 ? now_us : MAX(now_us, floor_us);
}

/* A thread that lost its CPU between the two readings would skew every duration, so it reads again. */
static int64_t read_both(uint64_t *ticks) {
    enum { TRIES = 8, APART_US_MAX = 20 };
    for (int tries = 1;; tries++) {
        int64_t now_us = clock_monotonic_us();
        *ticks = clock_ticks();
        if (clock_monotonic_us() - now_us <= APART_US_MAX || tries == TRIES) return now_us;
    }
}

AT_START(note_start) { start_us = read_both(&start_ticks); }

double clock_ticks_per_us(void) {
    uint64_t ticks;
    int64_t now_us = read_both(&ticks);
    return (double)(ticks - start_ticks + 1) / (double)(now_us - start_us + 1);
}
