#include "store/observe/watchdog.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/config/info.h"
#include "core/config/setting.h"
#include "core/host/thread.h"
#include "store/keyspace/shard.h"
#include "store/observe/timing.h"

enum { ROUND_US = 250000, QUIET_ROUNDS_MAX = 8, ROUNDS_PER_CALL = 4, BEAT_US_MIN = 500 };

static void copy_settings(void);
SETTING(watchdog_period, .name = "watchdog-period", .type = SETTING_INT, .min = 0, .max = INT32_MAX,
        .initial = "2000", .flags = SETTING_LIVE, .stored = copy_settings,
        .doc = "Log a shard that has not got on for this many milliseconds. 0 means never.");
SETTING(
    latency_sampling_above, .name = "latency-sampling-above", .type = SETTING_INT, .min = 0, .max = INT64_MAX,
    .initial = "250000", .flags = SETTING_LIVE, .stored = copy_settings,
    .doc = "Above this many commands a second, quick ones are timed by sample. Slow ones are still caught.");

struct watchdog_signs watchdog_signs = {.asleep = true};

static struct counter stuck_after_ms, sampling_above, stuck_count;
static atomic_bool under_heavy_load;
static int wake_fd;

/* The lock keeps a late beat from undoing a stop. */
static struct {
    pthread_mutex_t lock;
    int64_t period_us; /* 0: there must be none. */
    unsigned count;
} beat = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Something that should not stand still. */
struct suspect {
    int64_t since_us;
    bool logged;
};

struct sighting {
    int64_t moved_at_ticks;
    struct suspect shard, thread;
    struct signal call; /* It stays raised until the shard's own thread comes round its loop. */
};

static void copy_settings(void) {
    counter_set(&stuck_after_ms, setting_watchdog_period.number);
    counter_set(&sampling_above, setting_latency_sampling_above.number);
}

void watchdog_set_slow_ns(int64_t ns) {
    pthread_mutex_lock(&beat.lock);
    beat.period_us = ns / 2000 < BEAT_US_MIN ? 0 : MIN(ns / 2000, ROUND_US);
    atomic_store(&watchdog_signs.pulse, 0); /* Until the thread has ended a sleep that may be too long now. */
    pthread_mutex_unlock(&beat.lock);
}

/* Returns the time until the next, or 0. */
static int64_t beat_once(bool wanted) {
    pthread_mutex_lock(&beat.lock);
    int64_t period_us = wanted ? beat.period_us : 0;
    atomic_store(&watchdog_signs.pulse, period_us ? ++beat.count << 1 | 1 : 0);
    pthread_mutex_unlock(&beat.lock);
    return period_us;
}

static void judge(struct suspect *suspect, int shard, const char *stands_in, int64_t now_us) {
    int64_t still_ms = (now_us - suspect->since_us) / 1000, limit_ms = counter_get(&stuck_after_ms);
    if (!stands_in) {
        if (suspect->logged)
            log_warning("Shard %d has moved on, after about %" PRId64 " ms", shard, still_ms);
        counter_add(&stuck_count, -suspect->logged);
        *suspect = (struct suspect){now_us};
    } else if (!suspect->logged && limit_ms && still_ms >= limit_ms) {
        log_warning("Shard %d has been stuck in '%s' for %" PRId64 " ms", shard, stands_in, still_ms);
        counter_add(&stuck_count, 1);
        suspect->logged = true;
    }
}

/* Returns whether anything has happened since the last look, or is yet to. */
static bool look(struct sighting *sightings, int64_t now_us) {
    bool active = false, in_command = false;
    for (int i = 0; i < shard_count; i++) {
        const struct command *running = atomic_load(&shards[i].stats->running);
        int64_t moved_at_ticks = counter_get(&shards[i].stats->moved_at_ticks);
        bool moved = moved_at_ticks != sightings[i].moved_at_ticks;
        sightings[i].moved_at_ticks = moved_at_ticks;
        judge(&sightings[i].shard, i, running && !moved ? running->name : NULL, now_us);
        active |= moved || running;
        in_command |= running && !moved;
    }
    /* A command that stands still holds up threads, and is the one to name. */
    for (int i = 0; i < shard_count; i++) {
        bool unanswered = atomic_load(&sightings[i].call.raised);
        judge(&sightings[i].thread, i, unanswered && !in_command ? "I/O" : NULL, now_us);
        active |= unanswered;
    }
    return active;
}

static void answer_call(struct signal *call) { (void)call; }

static bool is_heavy(int64_t count, int64_t in_us) {
    return (double)MAX(count, 0) * 1e6 >= (double)counter_get(&sampling_above) * (double)in_us;
}

static void doze(const struct timespec *at_most) {
    eventfd_t count;
    if (ppoll(&(struct pollfd){wake_fd, POLLIN}, 1, at_most, NULL) == 1) eventfd_read(wake_fd, &count);
}

/* Returns the time. */
static int64_t beat_until(int64_t end_us) {
    int64_t now_us;
    while ((now_us = clock_monotonic_us()) < end_us) {
        int64_t period_us = beat_once(under_heavy_load);
        doze(&(struct timespec){.tv_nsec = (period_us ? period_us : end_us - now_us) * 1000});
    }
    return now_us;
}

/* With the engine's own, which is how keys are loaded. */
static int64_t calls_so_far(void) {
    return stats_commands_processed() + stats_of_command(command_count()).calls;
}

static void watch_until_quiet(struct sighting *sightings) {
    int64_t start_us = clock_monotonic_us(), calls = calls_so_far();
    if (!counter_get(&sampling_above)) under_heavy_load = true;
    for (unsigned round = 1, quiet_rounds = 0; quiet_rounds < QUIET_ROUNDS_MAX; round++) {
        int64_t now_us = beat_until(start_us + ROUND_US);

        quiet_rounds = look(sightings, now_us) ? 0 : quiet_rounds + 1;
        for (int i = 0; round % ROUNDS_PER_CALL == 0 && quiet_rounds < ROUNDS_PER_CALL && i < shard_count;
             i++)
            loop_signal(shards[i].loop, &sightings[i].call);
        /* Work that starts as this is said either sees it, or is seen in the next round. */
        atomic_store(&watchdog_signs.asleep, quiet_rounds > 0);

        int64_t total = calls_so_far();
        under_heavy_load = is_heavy(total - calls, now_us - start_us);
        calls = total;
        start_us = now_us;
        timing_calibrate();
    }
    beat_once(false);
}

static void *run_watchdog(void *sightings) {
    for (;;) {
        doze(NULL);
        watch_until_quiet(sightings);
    }
    return NULL;
}

void watchdog_start(void) {
    timing_calibrate();
    wake_fd = eventfd(0, EFD_CLOEXEC);
    if (wake_fd < 0) panic("cannot make an eventfd: %m");
    struct sighting *sightings = mem_zalloc((size_t)shard_count * sizeof *sightings);
    for (int i = 0; i < shard_count; i++) sightings[i].call.run = answer_call;
    thread_start("watchdog", run_watchdog, sightings);
}

void watchdog_wake(void) {
    if (atomic_exchange(&watchdog_signs.asleep, false)) eventfd_write(wake_fd, 1);
}

void watchdog_note_timed_calls(int64_t count, int64_t in_ns) {
    if (is_heavy(count, in_ns / 1000) && !under_heavy_load && !atomic_exchange(&under_heavy_load, true))
        eventfd_write(wake_fd, 1);
}

bool watchdog_sees_stuck_shard(void) { return counter_get(&stuck_count); }

INFO_FIELDS(sampling, INFO_STATS) { info_int(out, "latency_sampling", watchdog_pulse() != 0); }
