#include "store/persist/steward.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/config/info.h"
#include "core/host/thread.h"
#include "core/order/gate.h"
#include "store/engine/rules.h"
#include "store/exec/command.h"
#include "store/exec/stats.h"
#include "store/persist/capture.h"
#include "store/persist/files.h"
#include "store/persist/loading.h"
#include "store/persist/log_writer.h"
#include "store/persist/policy.h"
#include "store/persist/rewrite.h"
#include "store/persist/snapshot_file.h"

enum { LOOK_INTERVAL_US = 1000000, PUSH_INTERVAL_US = 200, RETRY_URGENT_S = 4, RETRY_LAST_S = 64 };

/* One kind of job, and how it has gone. */
struct record {
    bool scheduled;
    int error, failures;
    int64_t done_count, ended_s, took_s;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum job job;
    int64_t job_started_s;
    bool paused;
    atomic_bool cancel;
    struct record save, rewrite;
    struct errand *errands;

    struct buf save_name; /* Set once the snapshot's moment is chosen. */
    int64_t changes_at_marker, changes_at_save, saved_s;
    /* The settings' values. Its thread is not stopped while they change. */
    struct policy policy;

    void (*first_load)(void);
} steward = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .job = JOB_LOAD};

static int64_t now_s(void) { return clock_unix_us() / 1000000; }

static void wait_a_while(int64_t us) {
    int64_t until_us = clock_monotonic_us() + us;
    struct timespec until = {until_us / 1000000, until_us % 1000000 * 1000};
    pthread_cond_clockwait(&steward.changed, &steward.lock, CLOCK_MONOTONIC, &until);
}

static void unlock_and_tell(void) {
    rule_enforce(RULE_SAVE_FAILED, steward.save.error && steward.policy.save_point_count &&
                                       steward.policy.stop_writes_on_error);
    pthread_mutex_unlock(&steward.lock);
    pthread_cond_broadcast(&steward.changed);
}

ADMISSION_RULE(RULE_SAVE_FAILED) {
    if (!(flags & CMD_WRITE)) return RULING_ALLOW;
    buf_printf(
        why,
        "MISCONF Gyre is configured to save snapshots, but the latest failed, so writes are refused until "
        "one succeeds (stop-writes-on-bgsave-error). The log says why it failed.");
    return RULING_REFUSE;
}

bool steward_adopt_policy(struct buf *why) {
    struct policy policy = policy_from_settings();
    pthread_mutex_lock(&steward.lock);
    bool turns_on = policy.log_on && !steward.policy.log_on,
         turns_off = !policy.log_on && steward.policy.log_on;
    int error;
    if ((turns_on || turns_off) && steward.job == JOB_LOAD)
        buf_printf(why, "the data is still loading");
    else if (turns_on && files_lock_directory() < 0)
        buf_printf(why, "the data directory cannot be locked");
    else if (turns_off && (error = log_flush_now()))
        log_warning("The log is turned off without its last writes: %s", strerrordesc_np(error));
    if (!why->len) {
        if (turns_off) log_close();
        if (turns_off && steward.job == JOB_REWRITE) steward.cancel = true;
        if (turns_on || turns_off) steward.rewrite.scheduled = turns_on;
        steward.policy = policy;
    }
    unlock_and_tell();
    return !why->len;
}

void steward_prepare(void) {
    policy_settle_defaults();
    steward.policy = policy_from_settings();
    steward.saved_s = now_s();
    if (!steward.policy.log_on && !steward.policy.save_point_count) return;
    int directory_fd = files_lock_directory();
    if (directory_fd < 0) exit(EXIT_FAILURE);
    snapshot_file_remove_leftover(directory_fd);
}

struct policy steward_policy(void) {
    pthread_mutex_lock(&steward.lock);
    struct policy policy = steward.policy;
    pthread_mutex_unlock(&steward.lock);
    return policy;
}

bool steward_note_load_begun(void) {
    pthread_mutex_lock(&steward.lock);
    bool begins = !steward.paused;
    if (begins) steward.job = JOB_LOAD;
    pthread_mutex_unlock(&steward.lock);
    return begins;
}

void steward_note_load_ended(void) {
    pthread_mutex_lock(&steward.lock);
    steward.changes_at_save = stats_total(STAT_CHANGES);
    steward.job = JOB_NONE;
    unlock_and_tell();
}

static void mark_save(void *unused) {
    (void)unused;
    buf_printf(&steward.save_name, "%s", setting_dbfilename.text.ptr);
    steward.changes_at_marker = stats_total(STAT_CHANGES);
    capture_begin(&(struct capture_terms){rewrite_log_id()});
}

static int save(void) {
    if (!steward.save_name.len) gate_run_and_wait(mark_save, NULL);
    int directory_fd = files_lock_directory();
    uint64_t len;
    int error = snapshot_file_write(directory_fd, steward.save_name.ptr, &steward.cancel, &len);
    buf_free(&steward.save_name);
    return directory_fd < 0 ? EBUSY : error;
}

/* The pause doubles with each failure. It stays short where writes may be refused meanwhile. */
static bool may_retry(const struct record *record, int longest_s) {
    return !record->error || now_s() - record->ended_s >= MIN(1 << MIN(record->failures - 1, 30), longest_s);
}

static enum job due_job(void) {
    const struct policy *policy = &steward.policy;
    if (steward.paused) return JOB_NONE;
    if (steward.rewrite.scheduled) return JOB_REWRITE;
    if (steward.errands) return JOB_ERRAND;
    if (steward.save.scheduled) return JOB_SAVE;
    bool whole = log_status().whole;
    if (policy->log_on && may_retry(&steward.rewrite, whole ? RETRY_LAST_S : RETRY_URGENT_S) &&
        (!whole || policy_wants_rewrite(policy, rewrite_log_size(), rewrite_base_size())))
        return JOB_REWRITE;
    /* After a failure no write can come to make a save point due, so it is simply tried again. */
    bool wanted = (steward.save.error && policy->save_point_count) ||
                  policy_wants_save(policy, now_s() - steward.saved_s,
                                    stats_total(STAT_CHANGES) - steward.changes_at_save);
    return wanted && may_retry(&steward.save, RETRY_URGENT_S) ? JOB_SAVE : JOB_NONE;
}

static void begin_job(enum job job) {
    steward.job = job;
    steward.job_started_s = now_s();
    steward.cancel = false;
    if (job != JOB_ERRAND) (job == JOB_SAVE ? &steward.save : &steward.rewrite)->scheduled = false;
}

static void end_job(int error) {
    bool saved = steward.job == JOB_SAVE;
    const char *what = saved ? "The snapshot" : "The log's rewrite";
    struct record *record = saved ? &steward.save : &steward.rewrite;
    steward.job = JOB_NONE;
    if (error == ECANCELED) return;
    error ? log_warning("%s failed: %s", what, strerrordesc_np(error)) : log_notice("%s is on disk", what);
    *record = (struct record){record->scheduled,           error,   error ? record->failures + 1 : 0,
                              record->done_count + !error, now_s(), now_s() - steward.job_started_s};
    if (!saved || error) return;
    steward.saved_s = now_s();
    steward.changes_at_save = steward.changes_at_marker;
}

/* With the lock, which it gives up. */
static void run_errand(void) {
    struct errand *errand = steward.errands;
    steward.errands = errand->next;
    errand->is_queued = false;
    pthread_mutex_unlock(&steward.lock);
    errand->run(errand, &steward.cancel);
    pthread_mutex_lock(&steward.lock);
    if (steward.job == JOB_ERRAND) steward.job = JOB_NONE; /* The end of a load has freed it already. */
    unlock_and_tell();
}

void steward_send_on(struct errand *errand) {
    pthread_mutex_lock(&steward.lock);
    if (!errand->is_queued) {
        struct errand **end = &steward.errands;
        while (*end) end = &(*end)->next;
        *end = errand;
        errand->next = NULL;
        errand->is_queued = true;
    }
    if (errand->is_urgent && !steward.paused && steward.job != JOB_LOAD) steward.cancel = true;
    unlock_and_tell();
}

static void *run(void *unused) {
    steward.first_load();
    for (;;) {
        pthread_mutex_lock(&steward.lock);
        for (enum job due; !steward.job;) {
            if ((due = due_job()))
                begin_job(due);
            else if (steward.policy.log_on || steward.policy.save_point_count)
                wait_a_while(LOOK_INTERVAL_US);
            else
                pthread_cond_wait(&steward.changed, &steward.lock);
        }
        enum job job = steward.job;
        if (job == JOB_ERRAND) {
            run_errand();
            continue;
        }
        pthread_mutex_unlock(&steward.lock);
        int error = job == JOB_SAVE ? save() : rewrite_log(&steward.cancel);
        pthread_mutex_lock(&steward.lock);
        end_job(error);
        unlock_and_tell();
    }
    return unused;
}

void steward_start(void (*first_load)(void)) {
    steward.first_load = first_load;
    thread_start("steward", run, NULL);
}

void steward_await_loading(int64_t most_ms) {
    pthread_mutex_lock(&steward.lock);
    if (steward.job == JOB_LOAD) wait_a_while(most_ms * 1000);
    pthread_mutex_unlock(&steward.lock);
}

enum job steward_job(void) {
    pthread_mutex_lock(&steward.lock);
    enum job job = steward.job;
    pthread_mutex_unlock(&steward.lock);
    return job;
}

int64_t steward_last_save_s(void) {
    pthread_mutex_lock(&steward.lock);
    int64_t saved_s = steward.saved_s;
    pthread_mutex_unlock(&steward.lock);
    return saved_s;
}

void steward_schedule(enum job job) {
    pthread_mutex_lock(&steward.lock);
    (job == JOB_SAVE ? &steward.save : &steward.rewrite)->scheduled = true;
    unlock_and_tell();
}

bool steward_begin(enum job job) {
    pthread_mutex_lock(&steward.lock);
    bool free = steward.job == JOB_NONE;
    if (free) begin_job(job);
    if (free && job == JOB_SAVE) mark_save(NULL);
    unlock_and_tell();
    return free;
}

/* The other threads are stopped, so this one does their part of the job. No other starts until resume_jobs().
 */
static void see_job_through(void) {
    pthread_mutex_lock(&steward.lock);
    steward.paused = true;
    while (steward.job) {
        pthread_mutex_unlock(&steward.lock);
        gate_run_jobs();
        bool more = capture_push_on();
        pthread_mutex_lock(&steward.lock);
        if (!more && steward.job) wait_a_while(PUSH_INTERVAL_US);
    }
    pthread_mutex_unlock(&steward.lock);
}

static void resume_jobs(void) {
    pthread_mutex_lock(&steward.lock);
    steward.paused = false;
    unlock_and_tell();
}

static void run_job_now(enum job job) {
    see_job_through();
    steward_begin(job);
    see_job_through();
}

int steward_save_now(void) {
    run_job_now(JOB_SAVE);
    int error = steward.save.error;
    resume_jobs();
    return error;
}

bool steward_finish(enum final_save save) {
    if (steward_job() == JOB_LOAD) return true;
    steward.cancel = true;
    see_job_through();
    bool durable = true;
    if (steward.policy.log_on) {
        if (!log_status().whole) run_job_now(JOB_REWRITE);
        int error = loading_flush_log();
        if (error) log_warning("The log cannot be written: %s", strerrordesc_np(error));
        durable = !error && log_status().whole;
    }
    if (save == FINAL_SAVE_ALWAYS || (save == FINAL_SAVE_IF_CONFIGURED && steward.policy.save_point_count)) {
        run_job_now(JOB_SAVE);
        durable &= !steward.save.error;
    }
    if (!durable) resume_jobs();
    return durable;
}

static void write_job_info(struct buf *out, enum job job, const char *prefix, const char *noun) {
    const struct record *record = job == JOB_SAVE ? &steward.save : &steward.rewrite;
    bool running = steward.job == job;
    buf_printf(out, "%s_%s_in_progress:%d\r\n%s_last_%s_time_sec:%ld\r\n%s_current_%s_time_sec:%ld\r\n",
               prefix, noun, running, prefix, noun, record->ended_s ? record->took_s : -1, prefix, noun,
               running ? now_s() - steward.job_started_s : -1);
}

INFO_FIELDS(steward, INFO_PERSISTENCE) {
    struct log_status log = log_status();
    pthread_mutex_lock(&steward.lock);
    info_int(out, "rdb_changes_since_last_save", stats_total(STAT_CHANGES) - steward.changes_at_save);
    info_int(out, "rdb_last_save_time", steward.saved_s);
    info_text(out, "rdb_last_bgsave_status", steward.save.error ? "err" : "ok");
    info_int(out, "rdb_saves", steward.save.done_count);
    info_int(out, "rdb_saves_consecutive_failures", steward.save.failures);
    write_job_info(out, JOB_SAVE, "rdb", "bgsave");
    info_int(out, "aof_enabled", steward.policy.log_on);
    info_int(out, "aof_rewrite_scheduled", steward.rewrite.scheduled);
    info_text(out, "aof_last_bgrewrite_status", steward.rewrite.error ? "err" : "ok");
    info_int(out, "aof_rewrites", steward.rewrite.done_count);
    info_int(out, "aof_rewrites_consecutive_failures", steward.rewrite.failures);
    write_job_info(out, JOB_REWRITE, "aof", "rewrite");
    info_text(out, "aof_last_write_status", log.error ? "err" : "ok");
    pthread_mutex_unlock(&steward.lock);
    if (!log.open) return;
    info_int(out, "aof_current_size", (int64_t)rewrite_log_size());
    info_int(out, "aof_base_size", (int64_t)rewrite_base_size());
    info_int(out, "aof_buffer_length", (int64_t)log.unwritten_len);
}
