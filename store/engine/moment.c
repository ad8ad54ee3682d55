#include "store/engine/moment.h"

#include "core/base/clock.h"
#include "store/engine/batch.h"
#include "store/keyspace/entry.h"

/* Written with every shard in hand, and read with any. */
static int64_t latest_us, told_us;

static void set_time(struct call *c, int64_t now_ms) {
    c->now_ms = now_ms;
    c->use_clock = (uint32_t)(now_ms / 1000) & ((1U << ENTRY_CLOCK_BITS) - 1);
}

void moment_from_stamp(struct call *c, int64_t stamp_ms) {
    bool overtaken = UNLIKELY(stamp_ms < latest_us / 1000) && !clock_frozen_ms() &&
                     clock_unix_us_from(latest_us) >= latest_us;
    set_time(c, overtaken ? latest_us / 1000 : stamp_ms);
}

void moment_begin(struct call *c) {
    if (clock_frozen_ms()) return;
    int64_t floor_us = MAX(latest_us, c->now_ms * 1000);
    latest_us = clock_unix_us_from(floor_us);
    if (UNLIKELY(latest_us == told_us)) {
        while (clock_unix_us() == told_us) continue; /* So that many scripts never run ahead of the clock. */
        latest_us++;
    }
    set_time(c, latest_us / 1000);
    if (!c->step->replays) c->expiry_ms = c->now_ms;
}

int64_t moment_tell_us(void) { return told_us = latest_us; }
