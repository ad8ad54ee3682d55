#include "store/observe/events.h"

#include <pthread.h>

#include "core/config/setting.h"
#include "store/observe/timing.h"

static const struct {
    const char *name, *advice;
} kinds[EVENT_KINDS] = {
    [EVENT_COMMAND] = {"command",
                       "SLOWLOG GET names the commands, and INFO scriptstats the scripts. Read large "
                       "collections in pieces, with SCAN and its kin or with ranges."},
    [EVENT_FAST_COMMAND] =
        {"fast-command", "These do little work, so unless SLOWLOG GET shows very large arguments the thread "
                         "lost its CPU or waited for memory. Look for other busy processes, a cgroup quota, "
                         "swapping and huge pages."},
    [EVENT_UPKEEP] = {"upkeep",
                      "Expiry, eviction, freeing and snapshots run in slices of about 0.1 ms. A longer one "
                      "means that the thread lost its CPU, or that the kernel was slow to take memory back."},
    [EVENT_LOG_WRITE] = {"aof-write", "Replies wait for the log to be written. Give it a faster disk, or one "
                                      "that no other process keeps busy."},
    [EVENT_LOG_SYNC] = {"aof-fsync", "The disk is slow to sync. Under `appendfsync always` replies wait for "
                                     "that; under `everysec` they do not, but a power cut loses more."},
};

static void on_threshold(void);
SETTING(latency_monitor_threshold, .name = "latency-monitor-threshold", .type = SETTING_INT, .min = 0,
        .max = INT64_MAX, .initial = "0", .flags = SETTING_LIVE, .stored = on_threshold,
        .doc = "LATENCY records an event that takes this many milliseconds. 0 means none.");

static struct counter threshold_ns = {INT64_MAX};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct event_history histories[EVENT_KINDS];

static void on_threshold(void) {
    int64_t ms = setting_latency_monitor_threshold.number;
    counter_set(&threshold_ns, !ms || ms > INT64_MAX / 1000000 ? INT64_MAX : ms * 1000000);
    timing_thresholds_moved();
}

int64_t events_threshold_ns(void) { return counter_get(&threshold_ns); }
const char *event_name(enum latency_event event) { return kinds[event].name; }
const char *event_advice(enum latency_event event) { return kinds[event].advice; }

void event_note(enum latency_event event, int64_t ns) {
    if (ns < events_threshold_ns()) return;
    struct event_history *history = &histories[event];
    struct event_sample *samples = history->samples;
    int64_t ms = ns / 1000000;
    pthread_mutex_lock(&lock);
    int64_t now_s = clock_unix_us() / 1000000;
    if (!history->count || samples[history->count - 1].unix_s != now_s) {
        if (history->count == EVENT_SAMPLES_MAX)
            memmove(samples, samples + 1, (size_t)--history->count * sizeof *samples);
        samples[history->count++] = (struct event_sample){now_s, 0};
    }
    struct event_sample *latest = &samples[history->count - 1];
    latest->ms = MAX(latest->ms, ms);
    history->worst_ms = MAX(history->worst_ms, ms);
    pthread_mutex_unlock(&lock);
}

struct event_history event_history(enum latency_event event) {
    pthread_mutex_lock(&lock);
    struct event_history history = histories[event];
    pthread_mutex_unlock(&lock);
    return history;
}

bool event_forget(enum latency_event event) {
    pthread_mutex_lock(&lock);
    bool had_any = histories[event].count;
    histories[event].count = 0;
    histories[event].worst_ms = 0;
    pthread_mutex_unlock(&lock);
    return had_any;
}
