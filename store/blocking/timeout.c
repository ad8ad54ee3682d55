#include <math.h>

#include "core/base/long_real.h"
#include "store/exec/args.h"
#include "store/exec/block.h"
#include "store/exec/reply.h"

static bool accept_timeout(struct call *c, long double ms, int64_t *timeout_us) {
    if (ms < 0 || ms >= 0x1p63 - (long double)c->now_ms) {
        reply_error(c, ms < 0 ? "ERR timeout is negative" : "ERR timeout is out of range");
        return false;
    }
    *timeout_us = (int64_t)MIN(ceill(ms * 1000), 0x1p62);
    return true;
}

bool arg_timeout_seconds(struct call *c, int index, int64_t *timeout_us) {
    int64_t whole_seconds;
    if (parse_int64(c->argv[index], &whole_seconds))
        return accept_timeout(c, (long double)whole_seconds * 1000, timeout_us);
    long double seconds;
    if (!parse_long_double(c->argv[index], &seconds)) {
        reply_error(c, "ERR timeout is not a float or out of range");
        return false;
    }
    /* Redis rounds up to milliseconds first, so a negative time-out above -1 ms means for ever. */
    return accept_timeout(c, seconds < 0 ? ceill(seconds * 1000) : seconds * 1000, timeout_us);
}

bool arg_timeout_ms(struct call *c, int index, int64_t *timeout_us) {
    int64_t ms;
    return arg_int64_in(c, index, INT64_MIN, INT64_MAX, "ERR timeout is not an integer or out of range",
                        &ms) &&
           accept_timeout(c, (long double)ms, timeout_us);
}
