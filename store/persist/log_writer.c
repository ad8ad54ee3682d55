#include "store/persist/log_writer.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/config/setting.h"
#include "core/loop/file_op.h"
#include "store/engine/hold.h"
#include "store/engine/journal.h"
#include "store/engine/rules.h"
#include "store/observe/events.h"
#include "store/observe/timing.h"
#include "store/persist/frame.h"

enum { SYNC_EVERY_SECOND, SYNC_ALWAYS, SYNC_NEVER };
static bool apply_appendfsync(struct buf *why);
SETTING(appendfsync, .name = "appendfsync", .type = SETTING_ENUM, .flags = SETTING_LIVE,
        .apply = apply_appendfsync, .choices = (const char *const[]){"everysec", "always", "no", NULL},
        .initial = "everysec",
        .doc = "When the log is synced. With always, before each reply; otherwise a reply waits only for the "
               "write.");

enum {
    SYNC_INTERVAL_US = 1000000,
    RETRY_INTERVAL_US = 100000,
    BACKLOG_BYTES_MAX = 16 << 20, /* Beyond it, writes wait for the disk. */
    KEPT_BUFFER_BYTES_MAX = 2 << 20,
};

/* One file of the log. A mark goes with each stage that its bytes pass. */
struct segment {
    int fd;
    /* The kernel reports a lost write once to each open file, so a sync in flight could hide it from a flush.
     */
    int flush_fd;
    struct buf pending, writing; /* A frame each, but for those that a flush has sealed. */
    size_t pending_sealed, writing_done;
    uint64_t written_len, syncing_len, synced_len;
    uint64_t pending_mark, writing_mark, written_mark, syncing_mark;
    struct file_op write, sync;
    uint64_t write_began, sync_began; /* In clock ticks. */
    bool write_busy, sync_busy, sync_failed, retired;
};

static struct {
    pthread_mutex_t lock;
    atomic_bool wants_advance;
    struct segment *current, *previous;
    uint64_t appended_mark, written_mark, synced_mark, switch_mark, hurried_mark;
    int error;
    bool untrusted;     /* A sync failed. It ends with a new base. */
    bool awaiting_base; /* The current file is in no manifest yet. */
    bool was_whole, sync_due, retry_later;
    struct timer timer;
    bool timer_set;
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void want_advance(void) { atomic_store_explicit(&state.wants_advance, true, memory_order_relaxed); }

static void append_to(struct segment *segment, struct str bytes) {
    if (segment->pending.len == segment->pending_sealed) {
        buf_reserve(&segment->pending, FRAME_HEADER_LEN + bytes.len);
        segment->pending.len += FRAME_HEADER_LEN;
    }
    buf_append(&segment->pending, bytes);
    segment->pending_mark = state.appended_mark += bytes.len;
    want_advance();
}

static uint64_t read_journal(struct str commands) {
    pthread_mutex_lock(&state.lock);
    if (commands.len) append_to(state.current, commands);
    if (state.current->pending.len > BACKLOG_BYTES_MAX) rule_enforce(RULE_LOG_BACKLOG, true);
    uint64_t mark = state.appended_mark;
    pthread_mutex_unlock(&state.lock);
    return mark;
}

ADMISSION_RULE(RULE_LOG_BACKLOG) { return flags & (CMD_WRITE | CMD_MAY_WRITE) ? RULING_WAIT : RULING_ALLOW; }

ADMISSION_RULE(RULE_LOG_FAILED) {
    int error = flags & CMD_WRITE ? log_status().error : 0;
    if (error) buf_printf(why, "MISCONF Errors writing to the AOF file: %s", strerrordesc_np(error));
    return error ? RULING_REFUSE : RULING_ALLOW;
}

void (*log_error_changed)(int error);

static void store_error(int error) {
    state.error = error;
    rule_enforce(RULE_LOG_FAILED, error != 0);
    holds_let_reads_through(error != 0);
    if (log_error_changed) log_error_changed(error);
}

static void set_error(int error) {
    if (error == state.error) return;
    if (error)
        log_warning("The log cannot be written (%s). Writes are refused until it can.",
                    strerrordesc_np(error));
    else
        log_notice("The log can be written again");
    store_error(error);
    desks_wake_sleepers();
}

static void release_replies(void) {
    if (!state.untrusted)
        holds_release(setting_appendfsync.number == SYNC_ALWAYS ? state.synced_mark : state.written_mark);
}

static void free_if_finished(struct segment *segment) {
    if (!segment->retired || segment->write_busy || segment->sync_busy) return;
    close(segment->fd);
    close(segment->flush_fd);
    buf_free(&segment->pending);
    buf_free(&segment->writing);
    mem_free(segment);
}

static void retire(struct segment **place) {
    if (!*place) return;
    (*place)->retired = true;
    free_if_finished(*place);
    *place = NULL;
}

static bool has_unwritten(const struct segment *segment) {
    return segment->pending.len || segment->writing.len;
}

static bool is_hurried(void) { return state.synced_mark < state.hurried_mark; }

static void note_synced(uint64_t mark) {
    bool awaited = is_hurried();
    state.synced_mark = MAX(state.synced_mark, mark);
    state.written_mark = MAX(state.written_mark, mark);
    release_replies();
    if (awaited) desks_wake_sleepers();
}

/* The kernel has dropped the pages that it could not write, so a second sync would succeed and lie. */
static void note_failed_sync(struct segment *segment, int error) {
    state.untrusted = segment->sync_failed = true;
    set_error(error);
}

static void note_written(struct segment *segment, size_t len) {
    if ((segment->writing_done += len) < segment->writing.len) return;
    segment->written_len += segment->writing.len;
    state.written_mark = segment->written_mark = segment->writing_mark;
    segment->writing.len = segment->writing_done = 0;
    if (segment->writing.capacity > KEPT_BUFFER_BYTES_MAX) buf_free(&segment->writing);
    if (!state.untrusted) set_error(0);
    release_replies();
}

static void on_written(struct task *task) {
    struct segment *segment = CONTAINER_OF(task, struct segment, write.done);
    ssize_t result = segment->write.result;
    pthread_mutex_lock(&state.lock);
    segment->write_busy = false;
    event_note(EVENT_LOG_WRITE, timing_ns_between(segment->write_began, clock_ticks()));
    if (segment->retired) {
        free_if_finished(segment);
    } else if (result > 0) {
        note_written(segment, (size_t)result);
    } else {
        set_error(result ? (int)-result : ENOSPC);
        state.retry_later = true;
    }
    want_advance();
    pthread_mutex_unlock(&state.lock);
}

static void on_synced(struct task *task) {
    struct segment *segment = CONTAINER_OF(task, struct segment, sync.done);
    pthread_mutex_lock(&state.lock);
    segment->sync_busy = false;
    event_note(EVENT_LOG_SYNC, timing_ns_between(segment->sync_began, clock_ticks()));
    if (segment->retired) {
        free_if_finished(segment);
    } else if (segment->sync.result < 0) {
        note_failed_sync(segment, (int)-segment->sync.result);
    } else if (!segment->sync_failed) {
        segment->synced_len = segment->syncing_len;
        note_synced(segment->syncing_mark);
        if (segment == state.previous && !has_unwritten(segment) &&
            segment->synced_len == segment->written_len)
            retire(&state.previous);
    }
    want_advance();
    pthread_mutex_unlock(&state.lock);
}

static void seal_pending(struct segment *segment) {
    size_t at = segment->pending_sealed;
    if (at == segment->pending.len) return;
    frame_seal(segment->pending.ptr + at, segment->pending.len - at,
               segment->written_len + segment->writing.len + at, segment->synced_len);
    segment->pending_sealed = segment->pending.len;
}

static void take_pending(struct segment *segment) {
    seal_pending(segment);
    segment->pending_sealed = 0;
    struct buf spare = segment->writing;
    segment->writing = segment->pending;
    segment->pending = spare;
    segment->writing_mark = segment->pending_mark;
    rule_enforce(RULE_LOG_BACKLOG, false);
}

static void start_write(struct loop *loop) {
    struct segment *segment =
        state.previous && has_unwritten(state.previous) ? state.previous : state.current;
    /* With always, a write could do nothing but wait for the next sync, so the group may as well grow. */
    bool sync_first = setting_appendfsync.number == SYNC_ALWAYS && segment->sync_busy;
    if (segment->write_busy || !has_unwritten(segment) || state.retry_later || sync_first) return;
    if (!segment->writing.len) take_pending(segment);
    size_t done = segment->writing_done;
    segment->write = (struct file_op){FILE_WRITE,
                                      segment->fd,
                                      {segment->writing.ptr + done, segment->writing.len - done},
                                      segment->written_len + done,
                                      .done.run = on_written};
    segment->write_busy = true;
    segment->write_began = clock_ticks();
    file_op_start(loop, &segment->write);
}

/* The previous file goes first: what is on disk must be a prefix of the one order. */
static void start_sync(struct loop *loop) {
    struct segment *segment = state.previous ? state.previous : state.current;
    bool wanted = state.sync_due || is_hurried() || setting_appendfsync.number == SYNC_ALWAYS;
    bool last_time = segment == state.previous && !has_unwritten(segment);
    if (segment->sync_busy || !(last_time || (wanted && segment->synced_len < segment->written_len))) return;
    state.sync_due = false;
    segment->syncing_len = segment->written_len;
    segment->syncing_mark = segment->written_mark;
    segment->sync = (struct file_op){FILE_SYNC, segment->fd, .done.run = on_synced};
    segment->sync_busy = true;
    segment->sync_began = clock_ticks();
    file_op_start(loop, &segment->sync);
}

static void on_timer(struct timer *timer) {
    (void)timer;
    pthread_mutex_lock(&state.lock);
    state.timer_set = state.retry_later = false;
    state.sync_due = setting_appendfsync.number == SYNC_EVERY_SECOND;
    want_advance();
    pthread_mutex_unlock(&state.lock);
}

void log_advance(struct loop *loop) {
    /* Relaxed: whoever sets it either has a turn of its own to end, or wakes a loop. */
    if (!atomic_load_explicit(&state.wants_advance, memory_order_relaxed)) return;
    pthread_mutex_lock(&state.lock);
    atomic_store_explicit(&state.wants_advance, false, memory_order_relaxed);
    if (state.current && !state.untrusted) {
        start_sync(loop);
        start_write(loop);
        bool unsynced =
            setting_appendfsync.number == SYNC_EVERY_SECOND && state.synced_mark < state.appended_mark;
        if (!state.timer_set && (state.retry_later || unsynced)) {
            state.timer_set = true;
            state.timer.fire = on_timer;
            loop_set_timer(loop, &state.timer,
                           loop_now_us(loop) + (state.retry_later ? RETRY_INTERVAL_US : SYNC_INTERVAL_US));
        }
    }
    pthread_mutex_unlock(&state.lock);
}

static bool apply_appendfsync(struct buf *why) {
    (void)why;
    pthread_mutex_lock(&state.lock);
    release_replies();
    want_advance();
    pthread_mutex_unlock(&state.lock);
    return true;
}

void log_hurry(uint64_t mark) {
    pthread_mutex_lock(&state.lock);
    state.hurried_mark = MAX(state.hurried_mark, mark);
    want_advance();
    pthread_mutex_unlock(&state.lock);
}

void log_switch_to(int fd, int flush_fd, uint64_t len, bool follows) {
    pthread_mutex_lock(&state.lock);
    struct segment *old = state.current;
    state.switch_mark = state.appended_mark;
    state.current =
        mem_dup(&(struct segment){.fd = fd, .flush_fd = flush_fd, .written_len = len, .synced_len = len},
                sizeof *old);
    if (follows && old) {
        ASSERT(!state.previous);
        state.previous = old;
        struct buf line = {0};
        buf_printf(&line, FRAME_FOLLOWS_TAG "%zu\r\n",
                   old->written_len + old->writing.len + old->pending.len);
        append_to(state.current, buf_str(&line));
        buf_free(&line);
    } else {
        retire(&state.previous);
        retire(&old);
        state.awaiting_base = !follows;
        state.was_whole |= follows;
        rule_enforce(RULE_LOG_BACKLOG, false);
        state.retry_later = false;
        /* What those files lacked will never be written. Unless a sync has failed, they did not count yet. */
        if (!state.untrusted) note_synced(state.switch_mark);
    }

    pthread_mutex_unlock(&state.lock);
    journal_set_log_reader(read_journal);
}

void log_base_is_durable(void) {
    pthread_mutex_lock(&state.lock);
    /* The new file may have had a failed sync of its own. */
    if (state.awaiting_base && state.current && !state.current->sync_failed) state.untrusted = false;
    state.awaiting_base = false;
    state.was_whole = state.current != NULL;
    retire(&state.previous);
    if (!state.untrusted && !state.retry_later) set_error(0);
    note_synced(state.switch_mark);
    want_advance();
    pthread_mutex_unlock(&state.lock);
    desks_wake_sleepers();
}

/* A write that is in flight belongs to a stopped thread, so no mark moves. If the server goes on, the same
 * bytes go to the same place again, which is harmless. */
static int flush_segment(struct segment *segment) {
    if (!segment) return 0;
    seal_pending(segment);
    int error = file_write_at(segment->fd, buf_str(&segment->writing), segment->written_len);
    if (!error)
        error = file_write_at(segment->fd, buf_str(&segment->pending),
                              segment->written_len + segment->writing.len);
    if (error) return error;
    error = file_do(FILE_SYNC, segment->flush_fd);
    if (error) note_failed_sync(segment, error);
    return error;
}

void log_annotate(struct str line) {
    pthread_mutex_lock(&state.lock);
    if (state.current) append_to(state.current, line);
    pthread_mutex_unlock(&state.lock);
}

int log_flush_now(void) {
    pthread_mutex_lock(&state.lock);
    int error = state.untrusted ? state.error : flush_segment(state.previous);
    if (!error) error = flush_segment(state.current);
    pthread_mutex_unlock(&state.lock);
    return error;
}

void log_close(void) {
    journal_set_log_reader(NULL);
    pthread_mutex_lock(&state.lock);
    retire(&state.previous);
    retire(&state.current);
    state.untrusted = state.awaiting_base = state.was_whole = false;
    store_error(0);
    rule_enforce(RULE_LOG_BACKLOG, false);
    note_synced(state.appended_mark);
    pthread_mutex_unlock(&state.lock);
}

struct log_status log_status(void) {
    pthread_mutex_lock(&state.lock);
    const struct segment *current = state.current;
    struct log_status status = {.open = current != NULL,
                                .whole = current && !state.untrusted && !state.awaiting_base,
                                .was_whole = state.was_whole,
                                .can_switch = !state.previous,
                                .error = state.error,
                                .file_len = current ? current->written_len : 0,
                                .unwritten_len = state.appended_mark - state.written_mark,
                                .appended_mark = state.appended_mark,
                                .synced_mark = state.synced_mark};
    pthread_mutex_unlock(&state.lock);
    return status;
}
