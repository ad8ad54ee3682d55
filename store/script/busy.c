/* A hook that counts instructions would halve the interpreter's speed, so there is none until an alarm sets
 * one, from its signal handler, for a single instruction. */
#include "store/script/busy.h"

#include <pthread.h>

#include "core/base/alarm.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/config/setting.h"
#include "store/engine/recall.h"
#include "store/engine/rules.h"
#include "store/exec/reply.h"

SETTING(busy_reply_threshold, .name = "busy-reply-threshold", .alias = "lua-time-limit", .type = SETTING_INT,
        .min = 0, .max = INT64_MAX, .initial = "5000", .flags = SETTING_LIVE,
        .doc = "Milliseconds after which a running script can be killed and others get -BUSY. 0 is never.");

enum { LOAD_MS_MAX = 500 };

#ifdef __SANITIZE_THREAD__ /* It holds signals back until the thread calls the C library. */
enum { STANDING_HOOK_COUNT = 100000 };
#else
enum { STANDING_HOOK_COUNT = 0 };
#endif

/* The running thread's. */
static struct {
    lua_State *L;
    const struct run *run; /* NULL for a load. */
    int64_t since_us;      /* The first alarm, or 0. */
    bool slow, stopped;
} watch;

static struct {
    pthread_mutex_t lock;  /* Also covers run->wrote while `run` is set. */
    const struct run *run; /* Set while it is busy. */
    bool killed;
} shown = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void on_hook(lua_State *L, lua_Debug *frame);

static void set_hook(int count) { lua_sethook(watch.L, count ? on_hook : NULL, LUA_MASKCOUNT, count); }
static void on_alarm(void) { set_hook(1); }
static int64_t elapsed_ms(void) { return (clock_monotonic_us() - watch.since_us) / 1000; }

/* Returns whether it has been killed. */
static bool serve_others(void) {
    pthread_mutex_lock(&shown.lock);
    bool first = !shown.run;
    shown.run = watch.run;
    pthread_mutex_unlock(&shown.lock);
    if (first) {
        const struct routine *routine = watch.run->routine;
        log_warning("The script %.*s has run for %ld ms. Until it writes, %s KILL can end it.",
                    STR_FMT(routine->name), elapsed_ms(), routine->is_function ? "FUNCTION" : "SCRIPT");
        desks_wake_sleepers();
    }
    desk_pump();
    pthread_mutex_lock(&shown.lock);
    bool killed = shown.killed;
    pthread_mutex_unlock(&shown.lock);
    return killed;
}

static bool must_stop(void) {
    if (!watch.since_us) {
        watch.since_us = clock_monotonic_us();
        return false;
    }
    if (!watch.run) return elapsed_ms() >= LOAD_MS_MAX;
    watch.slow = true;
    rule_enforce(RULE_BUSY, true);
    return elapsed_ms() >= setting_busy_reply_threshold.number && serve_others();
}

/* Once it is stopped, every instruction raises the error anew, so no pcall() can swallow it. */
static void on_hook(lua_State *L, lua_Debug *frame) {
    (void)frame;
    alarm_stop();
    watch.stopped = watch.stopped || must_stop();
    set_hook(watch.stopped ? 1 : STANDING_HOOK_COUNT);
    if (watch.stopped) raise_error(L, watch.run ? busy_kill_error(watch.run) : "ERR FUNCTION LOAD timeout");
    alarm_start(on_alarm);
}

static void start_watch(lua_State *L, const struct run *run) {
    watch.L = L;
    watch.run = run;
    if (STANDING_HOOK_COUNT != 0) set_hook(STANDING_HOOK_COUNT);
    alarm_start(on_alarm);
}

void busy_watch_run(const struct run *run) {
    if (setting_busy_reply_threshold.number) start_watch(run->routine->vm->L, run);
}

void busy_watch_load(lua_State *L) { start_watch(L, NULL); }
bool busy_was_stopped(void) { return watch.stopped; }

void busy_end_watch(void) {
    if (!watch.L) return;
    alarm_stop();
    if (UNLIKELY(lua_gethookmask(watch.L))) set_hook(0);
    if (UNLIKELY(watch.slow)) {
        pthread_mutex_lock(&shown.lock);
        if (shown.killed) log_notice("The script was killed");
        shown.run = NULL;
        shown.killed = false;
        pthread_mutex_unlock(&shown.lock);
        rule_enforce(RULE_BUSY, false);
    }
    memset(&watch, 0, sizeof watch);
}

bool busy_note_first_write(struct run *run) {
    if (LIKELY(!watch.slow)) return run->wrote = true;
    pthread_mutex_lock(&shown.lock);
    run->wrote = !shown.killed;
    pthread_mutex_unlock(&shown.lock);
    return run->wrote;
}

static const char *busy_error(bool function) {
    return function
               ? "BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE."
               : "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.";
}

/* NULL unless a script is busy, and not about to end. */
static const char *current_error(void) {
    pthread_mutex_lock(&shown.lock);
    const char *error = shown.run && !shown.killed ? busy_error(shown.run->routine->is_function) : NULL;
    pthread_mutex_unlock(&shown.lock);
    return error;
}

bool busy_now(void) { return current_error() != NULL; }

void busy_refuse_admitted(struct desk *desk) {
    pthread_mutex_lock(&shown.lock);
    if (shown.run && !shown.killed)
        recall_callers(desk, shown.run->outer, busy_error(shown.run->routine->is_function));
    pthread_mutex_unlock(&shown.lock);
}

void busy_refuse(struct call *c) {
    const char *error = current_error();
    reply_error(c, error ? error : busy_error(false));
}

ADMISSION_RULE(RULE_BUSY) {
    const char *error = current_error();
    if (!error) return RULING_WAIT;
    if (flags & CMD_ALLOW_BUSY) return RULING_ALLOW;
    buf_printf(why, "%s", error);
    return RULING_REFUSE;
}

void busy_kill(struct call *c, bool function) {
    pthread_mutex_lock(&shown.lock);
    if (!shown.run) {
        reply_error(c, "NOTBUSY No scripts in execution right now.");
    } else if (shown.run->wrote) {
        reply_error(
            c, "UNKILLABLE Sorry the script already executed write commands against the dataset. You can "
               "either wait the script termination or kill the server in a hard way using the SHUTDOWN "
               "NOSAVE command.");
    } else if (shown.run->routine->is_function != function) {
        reply_error(c, busy_error(!function));
    } else {
        shown.killed = true;
        reply_ok(c);
    }
    pthread_mutex_unlock(&shown.lock);
}

static void reply_run(struct call *c, const struct run *run) {
    reply_map(c, 3);
    reply_bulk(c, STR("name"));
    reply_bulk(c, run->routine->name);
    reply_bulk(c, STR("command"));
    reply_array(c, (size_t)run->outer->argc);
    for (int i = 0; i < run->outer->argc; i++) reply_bulk(c, run->outer->argv[i]);
    reply_bulk(c, STR("duration_ms"));
    reply_int(c, elapsed_ms());
}

bool busy_reply_running(struct call *c) {
    pthread_mutex_lock(&shown.lock);
    bool refused = shown.run && !shown.run->routine->is_function;
    if (refused) {
        reply_error(c, busy_error(false));
    } else {
        reply_map(c, 2);
        reply_bulk(c, STR("running_script"));
        shown.run ? reply_run(c, shown.run) : reply_null(c);
    }
    pthread_mutex_unlock(&shown.lock);
    return !refused;
}
