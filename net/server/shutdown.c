#include "net/server/shutdown.h"

#include <stdlib.h>

#include "core/base/log.h"
#include "net/cluster/cluster.h"
#include "net/process/process.h"
#include "net/replication/handover.h"
#include "net/server/listener.h"
#include "store/engine/desk.h"
#include "store/engine/rules.h"
#include "store/exec/args.h"
#include "store/exec/command.h"
#include "store/exec/reply.h"
#include "store/keyspace/custody.h"
#include "store/persist/log_writer.h"
#include "store/persist/steward.h"
#include "store/script/busy.h"

static void stop(void) {
    cluster_stop();
    listeners_end();
    log_notice("Stopped");
    process_end();
    exit(EXIT_SUCCESS);
}

SETTING(
    shutdown_timeout, .name = "shutdown-timeout", .type = SETTING_INT, .min = 0, .max = INT32_MAX,
    .initial = "10", .flags = SETTING_LIVE,
    .doc = "How many seconds a primary that is stopping holds writes back, for its replicas to catch up.");

#define ERR_NOT_STOPPED "ERR Errors trying to SHUTDOWN. Check logs."

static bool replicas_have_all(const struct handover *handover) {
    return !replicas_lag_behind(handover->offset);
}
static void end_wait(bool is_ready);

/* It changes only in an alone step. */
static struct {
    struct handover handover;
    enum final_save save;
    bool force;
} wanted = {{replicas_have_all, end_wait}};

/* Whoever asked is answered only if the server goes on. */
ADMISSION_RULE(RULE_AWAITS_STOP) { return RULING_WAIT; }

static void try_to_stop(void) {
    if (steward_finish(wanted.save) || wanted.force) stop();
    log_warning("Not shutting down, because data would be lost. SHUTDOWN FORCE stops all the same.");
}

static void go_on_serving(void) {
    handover_end(&wanted.handover);
    for (int i = 0; i < worker_count; i++) {
        LINK_EACH (link, &workers[i].connections) {
            struct caller *caller = &CONTAINER_OF(link, struct connection, member)->caller;
            if (!(caller->rules & 1U << RULE_AWAITS_STOP)) continue;
            caller->rules &= ~(1U << RULE_AWAITS_STOP);
            output_raw(&caller->replies, STR("-" ERR_NOT_STOPPED "\r\n"));
            desk_sleep(caller, 0);
        }
    }
    desks_wake_sleepers();
}

static void end_wait(bool is_ready) {
    if (!is_ready) log_warning("Stopping before every replica has caught up");
    try_to_stop();
    go_on_serving();
}

/* Returns true if it waits for replicas, and false if it has failed. */
static bool shut_down(enum final_save save, bool force, bool now) {
    wanted.save = save;
    wanted.force = force;
    if (!now && wanted.handover.is_begun) return true;
    if (!now && setting_shutdown_timeout.number && !custody.is_replica &&
        replicas_lag_behind(history_offset())) {
        log_notice("Waiting for the replicas to catch up");
        handover_begin(&wanted.handover, setting_shutdown_timeout.number * 1000);
        return true;
    }
    try_to_stop();
    go_on_serving();
    return false;
}

void shutdown_on_signal(void *unused) {
    (void)unused;
    /* A second signal means now. */
    shut_down(FINAL_SAVE_IF_CONFIGURED, false, wanted.handover.is_begun);
}

enum { NOSAVE = 1 << 0, SAVE = 1 << 1, NOW = 1 << 2, FORCE = 1 << 3, ABORT = 1 << 4 };
static const struct opt_table shutdown_opts = {
    .opts = {
        {.word = STR_INIT("NOSAVE"), .bit = NOSAVE, .excludes = SAVE},
        {.word = STR_INIT("SAVE"), .bit = SAVE},
        {.word = STR_INIT("NOW"), .bit = NOW},
        {.word = STR_INIT("FORCE"), .bit = FORCE},
        {.word = STR_INIT("ABORT"), .bit = ABORT, .excludes = NOSAVE | SAVE | NOW | FORCE},
    }};

static void cmd_shutdown(struct call *c) {
    struct opts opts;
    if (!opts_parse(c, 1, &shutdown_opts, &opts)) return;
    if (opts.given & ABORT) {
        if (!wanted.handover.is_begun) return reply_error(c, "ERR No shutdown in progress.");
        go_on_serving();
        return reply_ok(c);
    }
    log_notice("A client asked to shut down");
    if (shut_down(opts.given & SAVE     ? FINAL_SAVE_ALWAYS
                  : opts.given & NOSAVE ? FINAL_SAVE_NEVER
                                        : FINAL_SAVE_IF_CONFIGURED,
                  opts.given & FORCE, opts.given & NOW))
        c->caller->rules |= 1U << RULE_AWAITS_STOP;
    else
        reply_error(c, ERR_NOT_STOPPED);
}

/* Nothing runs alone while a script is busy, and half of a script must not be saved. */
static void shutdown_beside_script(struct call *c) {
    struct opts opts;
    if (!opts_parse(c, 1, &shutdown_opts, &opts)) return;
    if (!(opts.given & NOSAVE)) {
        busy_refuse(c);
        return;
    }
    log_warning("A client asked to shut down in the middle of a script, whose writes are dropped");
    if (log_flush_now()) log_warning("The log could not be written");
    stop();
}

static enum verdict admit_shutdown(struct batch *batch, struct step *step) {
    if (!busy_now()) return batch->desk->sender.alone ? ADMITTED_LAST : ONLY_ALONE;
    step_answer(batch, step, shutdown_beside_script);
    return ADMITTED;
}
COMMAND(shutdown, .name = "shutdown", .handler = cmd_shutdown, .admit = admit_shutdown, .arity = -1,
        .span = SPAN_ALONE,
        .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_NO_MULTI | CMD_ALLOW_BUSY,
        .docs = {"server", "1.0.0", "O(N) in the keys if it saves", "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]",
                 "Stop the server."});
