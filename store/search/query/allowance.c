#include "store/search/query/allowance.h"

#include "core/base/clock.h"

void allowance_read_clock(struct allowance *allowance) {
    int64_t now_us = clock_monotonic_us();
    if (allowance->read_at_us) allowance->spent_us += now_us - allowance->read_at_us;
    allowance->read_at_us = now_us;
    allowance->work = 0;
    allowance->has_run_out = allowance->limit_us && allowance->spent_us >= allowance->limit_us;
}

void allowance_pause(struct allowance *allowance) {
    if (allowance->read_at_us) allowance_read_clock(allowance);
    allowance->read_at_us = 0;
}
