/* The latency monitor: for each kind of event, the seconds in which one took too long. For any thread. */
#pragma once

#include "core/base/base.h"

enum latency_event {
    EVENT_COMMAND,
    EVENT_FAST_COMMAND,
    EVENT_UPKEEP,
    EVENT_LOG_WRITE,
    EVENT_LOG_SYNC,
    EVENT_KINDS,
};

enum { EVENT_SAMPLES_MAX = 160 };

struct event_history {
    int count; /* The oldest comes first. */
    struct event_sample {
        int64_t unix_s, ms; /* The worst of that second. */
    } samples[EVENT_SAMPLES_MAX];
    int64_t worst_ms;
};

/* INT64_MAX while the monitor is off. */
int64_t events_threshold_ns(void);
/* Does nothing if it is below the threshold. */
void event_note(enum latency_event event, int64_t ns);

const char *event_name(enum latency_event event);
/* What causes it, and what helps. */
const char *event_advice(enum latency_event event);
struct event_history event_history(enum latency_event event);
/* Returns whether it had any history. */
bool event_forget(enum latency_event event);
