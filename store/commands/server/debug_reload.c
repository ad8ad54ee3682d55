/* DEBUG RELOAD and LOADAOF: bring the data back from its files, as a restart would. They begin in an alone
 * step. The steward then loads, while the caller waits on admission and others are told -LOADING. */
#include <fcntl.h>
#include <unistd.h>

#include "store/commands/server/debug.h"
#include "store/engine/desk.h"
#include "store/exec/reply.h"
#include "store/keyspace/custody.h"
#include "store/persist/files.h"
#include "store/persist/log_writer.h"
#include "store/persist/reload.h"

/* The latest. While it is running, all but `caller_id` is the steward's. */
static struct {
    _Atomic uint64_t caller_id; /* 0 once that caller has its answer. */
    atomic_bool running;
    struct reload reload;
    struct mapped_file snapshot;
} attempt;

static void tidy_up(struct errand *errand, const atomic_bool *cancel) {
    (void)errand, (void)cancel;
    if (attempt.reload.file) mapped_file_close(&attempt.snapshot);
    if (!attempt.reload.began) rule_enforce(RULE_LOADING, false);
    sem_destroy(&attempt.reload.done);
    attempt.running = false;
    desks_wake_sleepers();
}

#define ERR_RELOAD "ERR Error trying to load the RDB dump: "

/* Each of these two leaves `why` empty if the load can begin. */
static void prepare_snapshot(const struct step *step, struct buf *why) {
    bool saves = true, flushes = true, merges = false;
    for (int i = 2; i < step->argc; i++) {
        if (STR_IS(step->argv[i], "NOSAVE"))
            saves = false;
        else if (STR_IS(step->argv[i], "NOFLUSH"))
            flushes = false;
        else if (STR_IS(step->argv[i], "MERGE"))
            merges = true;
        else
            return buf_printf(why, "ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.");
    }
    int error = saves ? steward_save_now() : 0;
    if (error) return buf_printf(why, "ERR the snapshot failed: %s", strerrordesc_np(error));

    const char *path = setting_dbfilename.text.ptr;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !mapped_file_map(&attempt.snapshot, fd, path)) buf_printf(why, ERR_RELOAD "%m");
    if (fd >= 0) close(fd);
    if (why->len) return;

    struct buf fault = {0};
    if (feed_verify_rdb(&attempt.snapshot, &fault)) {
        attempt.snapshot.ground = flushes ? FEED_INTO_EMPTY : merges ? FEED_OVER_DATA : FEED_BESIDE_DATA;
        attempt.reload.file = &attempt.snapshot;
        return;
    }
    buf_printf(why, ERR_RELOAD "%s", fault.ptr);
    buf_free(&fault);
    mapped_file_close(&attempt.snapshot);
}

static void prepare_log(const struct step *step, struct buf *why) {
    (void)step;
    struct log_status log = log_status();
    if (!log.open || !log.whole || log.error)
        buf_printf(why, "ERR the log is off, or does not hold all the data");
}

static void begin(const struct step *step, void (*prepare)(const struct step *step, struct buf *why)) {
    static struct errand afterwards = {tidy_up};
    attempt.caller_id = step->caller->id;
    buf_free(&attempt.reload.error);
    attempt.reload = (struct reload){0};
    struct buf *why = &attempt.reload.error;
    if (rules_now() & 1U << RULE_LOADING)
        buf_printf(why, ERR_LOADING);
    else if (custody.is_replica || custody.import_count)
        buf_printf(why, "ERR the data cannot be reloaded while it follows another server's");
    else
        prepare(step, why);
    if (why->len) return;

    rule_enforce(RULE_LOADING, true); /* From now on, or a write could follow the snapshot and be lost. */
    attempt.running = true;
    reload_start(&attempt.reload);
    steward_send_on(&afterwards);
}

static void reply_outcome(struct call *c) {
    const struct reload *reload = &attempt.reload;
    if (!reload->error.len) return reply_ok(c);
    reply_errorf(c, "%s%s", reload->errand.run ? ERR_RELOAD : "", reload->error.ptr);
}

static enum verdict admit(struct batch *batch, struct step *step,
                          void (*prepare)(const struct step *step, struct buf *why)) {
    if (!attempt.running && attempt.caller_id != step->caller->id) {
        if (!batch->desk->sender.alone) return ONLY_ALONE;
        begin(step, prepare);
    }
    if (attempt.running) {
        desk_sleep(step->caller, 0);
        return NOT_YET;
    }
    attempt.caller_id = 0;
    step_answer(batch, step, reply_outcome);
    return ADMITTED_LAST;
}

static enum verdict admit_reload(struct batch *batch, struct step *step) {
    return admit(batch, step, prepare_snapshot);
}
static enum verdict admit_loadaof(struct batch *batch, struct step *step) {
    return admit(batch, step, prepare_log);
}

#define RELOAD_COMMAND(id, count, syntax, text)                                                              \
    COMMAND(debug_##id, .name = "debug|" #id, .handler = reply_outcome, .admit = admit_##id,                 \
            .arity = (count), .span = SPAN_ALONE, .flags = DEBUG_FLAGS | CMD_NO_MULTI,                       \
            .docs = {"server", "1.0.0", "O(N) in the data", syntax, text})
RELOAD_COMMAND(reload, -2, "[MERGE] [NOFLUSH] [NOSAVE]",
               "Write a snapshot, drop all the data and load the snapshot.");
RELOAD_COMMAND(loadaof, 2, "", "Drop all the data and load the log.");
