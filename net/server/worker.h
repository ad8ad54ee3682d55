/* One thread: its event loop, its share of the connections and its desk. */
#pragma once

#include "core/base/counter.h"
#include "core/host/topology.h"
#include "store/engine/desk.h"

enum traffic {
    TRAFFIC_COMMANDS, /* With the engine's own steps. */
    TRAFFIC_REQUESTS,
    TRAFFIC_PIPELINES, /* Runs of one client's requests in one batch. */
    TRAFFIC_BYTES_IN,
    TRAFFIC_BYTES_OUT,
    TRAFFIC_READS,
    TRAFFIC_WRITES,
    TRAFFIC_INPUT_LIMIT_DROPS,
    TRAFFIC_KINDS,
};

/* The highest value of the last few seconds. */
struct peak {
    struct counter value, at_us;
};

enum { PEAK_LIFE_US = 8000000 };

static inline void peak_note(struct peak *peak, size_t value, int64_t now_us) {
    if ((int64_t)value < counter_get(&peak->value) && now_us - counter_get(&peak->at_us) < PEAK_LIFE_US)
        return;
    counter_set(&peak->value, (int64_t)value);
    counter_set(&peak->at_us, now_us);
}

struct worker {
    _Alignas(CACHE_LINE) struct desk desk;
    struct loop *loop;
    int index;
    struct placement placement;
    clockid_t cpu_clock;
    struct link connections;
    struct link ready;      /* Connections with something to admit. */
    struct link want_alone; /* Those whose next command must run alone. */
    struct link want_send;

    struct counter traffic[TRAFFIC_KINDS], traffic_per_second[TRAFFIC_KINDS];
    struct counter turns;
    struct peak input_peak, output_peak; /* Of any one connection. */
    int64_t traffic_at_tick[TRAFFIC_KINDS];
    struct timer tick; /* Set only while there is traffic, or idle clients to time out. */
    struct signal look_again;

    _Alignas(CACHE_LINE) atomic_int connection_count; /* With those on their way from the listener. */
};

extern struct worker *workers;
extern int worker_count;

/* How many there will be. */
int workers_wanted(void);
/* Starts the threads, and returns once all are ready. */
void workers_start(void);
