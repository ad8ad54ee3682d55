/* The time that a query may take. Its loops say how much they are about to do, and the clock is read only
 * once in a while, so a quick query never reads it. Whatever was made after it ran out is incomplete, but
 * safe to free. All zeros never runs out. */
#pragma once

#include "core/base/base.h"

struct allowance {
    int64_t limit_us; /* 0: none. */
    int64_t spent_us;
    int64_t read_at_us; /* 0 while the clock is not running. */
    uint64_t work;      /* Since then. */
    bool has_run_out;
};

enum { WORK_BETWEEN_READINGS = 1 << 15 };

void allowance_read_clock(struct allowance *allowance);
/* Stops the clock until there is more work: waiting for other shards is not the query's doing. */
void allowance_pause(struct allowance *allowance);

/* False once it has run out. A unit of work is a posting read, or a few nanoseconds. */
static inline bool allowance_covers(struct allowance *allowance, uint64_t work) {
    if (UNLIKELY((allowance->work += work) >= WORK_BETWEEN_READINGS)) allowance_read_clock(allowance);
    return !allowance->has_run_out;
}
