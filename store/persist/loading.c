#include "store/persist/loading.h"

#include <errno.h>
#include <stdlib.h>

#include "core/base/log.h"
#include "core/order/gate.h"
#include "store/engine/rules.h"
#include "store/exec/command.h"
#include "store/exec/errors.h"
#include "store/history/history.h"
#include "store/keyspace/chores.h"
#include "store/persist/files.h"
#include "store/persist/frame.h"
#include "store/persist/log_writer.h"
#include "store/persist/recovery.h"
#include "store/persist/rewrite.h"
#include "store/persist/steward.h"

static void (*on_ready)(void);
static const char *path_to_check;

ADMISSION_RULE(RULE_LOADING) {
    if (flags & CMD_LOADING) return RULING_ALLOW;
    buf_printf(why, ERR_LOADING);
    return RULING_REFUSE;
}

int loading_flush_log(void) {
    struct position position;
    if (history_position(&position)) {
        struct buf line = {0};
        buf_printf(&line, FRAME_POSITION_TAG);
        position_format(&position, &line);
        buf_printf(&line, "\r\n");
        log_annotate(buf_str(&line));
        buf_free(&line);
    }
    return log_flush_now();
}

bool loading_begin(void) {
    if (!steward_note_load_begun()) return false;
    rule_enforce(RULE_LOADING, true);
    if (log_status().open) {
        int error = loading_flush_log();
        if (error) log_warning("The log is closed without its last writes: %s", strerrordesc_np(error));
        log_close();
    }
    history_forget();
    return true;
}

void loading_end(const struct position *position) {
    history_adopt(position);
    steward_note_load_ended();
    rule_enforce(RULE_LOADING, false);
    chores_reschedule_all();
}

static const atomic_bool uncancelled;

void loading_read_own_files(struct position *position) {
    struct manifest manifest = {0};
    bool log_on = steward_policy().log_on;
    *position = (struct position){0};
    recovery_load(log_on, &manifest, position);
    if (log_on && !rewrite_resume_log(&manifest) && (errno = rewrite_log(&uncancelled)))
        log_and_exit(
            "Cannot start the log in %s: %m. Choose another `dir`, or run as a pure cache with `save \"\"`.",
            setting_appenddirname.text.ptr);
}

static void close_log(void *unused) {
    (void)unused;
    log_close();
}

int loading_keep_data(void) {
    struct policy policy = steward_policy();
    int error = policy.log_on ? rewrite_log(&uncancelled) : 0;
    if (error) gate_run_and_wait(close_log, NULL);
    if (!error && policy.save_point_count) steward_schedule(JOB_SAVE);
    return error;
}

static void end_first_load(void *position) { loading_end(position); }

static void load_at_start(void) {
    struct position position;
    loading_read_own_files(&position);
    gate_run_and_wait(end_first_load, &position);
    on_ready();
}

void loading_start(void (*ready)(void)) {
    on_ready = ready;
    rule_enforce(RULE_LOADING, true);
    steward_start(load_at_start);
}

static void check_and_exit(void) {
    bool whole = recovery_check(path_to_check);
    if (whole) log_notice("%s is sound", path_to_check);
    exit(whole ? 0 : 2);
}

void loading_check(const char *path) {
    path_to_check = path;
    rule_enforce(RULE_LOADING, true);
    steward_start(check_and_exit);
}
