#include "net/replication/replicas.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/hash.h"
#include "core/base/log.h"
#include "core/host/thread.h"
#include "core/order/gate.h"
#include "net/connection/output_limit.h"
#include "store/engine/hold.h"
#include "store/keyspace/custody.h"

extern struct setting setting_repl_timeout;

SETTING(repl_ping_replica_period, .name = "repl-ping-replica-period", .alias = "repl-ping-slave-period",
        .type = SETTING_INT, .min = 1, .max = INT32_MAX, .initial = "10", .flags = SETTING_LIVE,
        .doc = "How often a primary shows its replicas that it is alive, in seconds.");

static bool apply_backlog_ttl(struct buf *why);
SETTING(repl_backlog_ttl, .name = "repl-backlog-ttl", .type = SETTING_INT, .min = 0, .max = INT32_MAX,
        .initial = "3600", .flags = SETTING_LIVE, .apply = apply_backlog_ttl,
        .doc = "A primary frees its backlog after this many seconds with no replica. 0 means never.");

enum { TICK_US = 1000000, PIECE_BYTES = 256 << 10, READ_AHEAD_BYTES = 4 << 20 };

/* The replicas of one worker. */
struct herd {
    _Alignas(CACHE_LINE) struct link members;
    atomic_int count;
    struct signal look;
};

pthread_mutex_t replicas_lock = PTHREAD_MUTEX_INITIALIZER;
struct link replicas = {&replicas, &replicas};
_Atomic int64_t replicas_bytes_out;
static struct herd *herds;
static _Atomic int64_t pinged_at_us, alone_since_us;

static int64_t backlog_ends_us(void) {
    pthread_mutex_lock(&replicas_lock);
    bool is_needed = !link_alone(&replicas) || custody.is_replica || !setting_repl_backlog_ttl.number;
    pthread_mutex_unlock(&replicas_lock);
    return is_needed ? INT64_MAX : alone_since_us + setting_repl_backlog_ttl.number * 1000000;
}

static void free_backlog(struct gate_job *job) {
    (void)job;
    if (backlog_ends_us() <= clock_monotonic_us() && history_status().is_kept) history_forget();
}

static void watch_backlog(struct timer *timer) {
    static struct gate_job job = {free_backlog};
    int64_t ends_us = backlog_ends_us();
    if (ends_us > clock_monotonic_us() && ends_us != INT64_MAX)
        loop_set_timer(workers[0].loop, timer, ends_us);
    else if (ends_us != INT64_MAX && history_status().is_kept)
        gate_post(&job);
}

static void on_backlog_signal(struct signal *signal) {
    static struct timer timer = {watch_backlog};
    (void)signal;
    watch_backlog(&timer);
}

static bool apply_backlog_ttl(struct buf *why) {
    static struct signal signal = {.run = on_backlog_signal};
    (void)why;
    loop_signal(workers[0].loop, &signal);
    return true;
}

void replicas_note_role(void) {
    alone_since_us = clock_monotonic_us();
    apply_backlog_ttl(NULL);
    replicas_recount();
}

static void attend(const struct replica *replica) {
    struct caller *caller = &replica->connection->caller;
    caller->hooks->attend(caller);
}

static void on_look(struct signal *signal) {
    LINK_EACH (link, &CONTAINER_OF(signal, struct herd, look)->members)
        attend(CONTAINER_OF(link, struct replica, on_worker));
}

int replicas_count(void) {
    int count = 0;
    for (int i = 0; i < worker_count; i++) count += herds[i].count;
    return count;
}

void replicas_wake(void) {
    for (int i = 0; i < worker_count; i++)
        if (herds[i].count) loop_signal(workers[i].loop, &herds[i].look);
}

void replicas_init(void) {
    herds = mem_alloc_lines((size_t)worker_count * sizeof *herds);
    for (int i = 0; i < worker_count; i++) {
        herds[i] = (struct herd){.look.run = on_look};
        link_init(&herds[i].members);
    }
    history_moved = replicas_wake;
    replicas_note_role();
}

struct replica *replica_of(struct connection *connection) {
    if (connection->replica) return connection->replica;
    struct replica *replica = connection->replica = mem_alloc(sizeof *replica);
    *replica = (struct replica){connection, .acked_offset = -1, .synced_offset = -1, .snapshot_fd = -1};
    address_format_host(replica->address, sizeof replica->address, &connection->peer);
    return replica;
}

/* Not while a handover waits for the offset to stand still. */
static void ping_if_due(int64_t now_us) {
    int64_t last_us = pinged_at_us;
    if (custody.is_replica || rules_now() & 1U << RULE_HANDOVER ||
        now_us - last_us < setting_repl_ping_replica_period.number * 1000000 - TICK_US / 2)
        return;
    if (atomic_compare_exchange_strong(&pinged_at_us, &last_us, now_us))
        history_say(STR("*1\r\n$4\r\nPING\r\n"));
}

static void on_tick(struct timer *timer) {
    struct replica *replica = CONTAINER_OF(timer, struct replica, tick);
    struct connection *connection = replica->connection;
    int64_t now_us = loop_now_us(connection->worker->loop);
    loop_set_timer(connection->worker->loop, timer, now_us + TICK_US);
    ping_if_due(now_us);

    enum replica_state state = replica->state;
    bool awaits = state == REPLICA_AWAITS_MARKER || state == REPLICA_AWAITS_SNAPSHOT;
    if (awaits && !connection_unsent(connection)) output_raw(&connection->caller.replies, STR("\n"));
    uint64_t bytes = connection->bytes_in + (state == REPLICA_ONLINE ? 0 : connection->bytes_out);
    bool lives =
        awaits || bytes != replica->bytes_at_tick || (state == REPLICA_ONLINE && replica->never_reports);
    replica->bytes_at_tick = bytes;
    replica->silent_ticks = lives ? 0 : replica->silent_ticks + 1;
    if (replica->silent_ticks > setting_repl_timeout.number && !connection->dropped) {
        log_warning("The replica at %s:%d has been silent for longer than repl-timeout", replica->address,
                    replica->port);
        connection_drop(connection);
    }
    attend(replica);
}

void replica_enroll(struct replica *replica, enum replica_state state) {
    struct connection *connection = replica->connection;
    struct herd *herd = &herds[connection->worker->index];
    connection->caller.is_replica = connection->caller.no_evict = true;
    connection->caller.reply_mode = REPLY_OFF;
    link_append(&herd->members, &replica->on_worker);
    herd->count++;
    replica->tick.fire = on_tick;
    loop_set_timer(connection->worker->loop, &replica->tick, clock_monotonic_us() + TICK_US);

    pthread_mutex_lock(&replicas_lock);
    if (link_alone(&replicas)) pinged_at_us = clock_monotonic_us();
    replica->state = state;
    replica->acked_at_us = clock_monotonic_us();
    link_append(&replicas, &replica->enrolled);
    pthread_mutex_unlock(&replicas_lock);
    replicas_recount();
}

static void *close_descriptor(void *fd) {
    close((int)(intptr_t)fd);
    return NULL;
}

/* Freeing a large file's pages takes many milliseconds. */
static void let_go_of_snapshot(struct replica *replica) {
    if (replica->snapshot_fd >= 0)
        thread_start("closer", close_descriptor, (void *)(intptr_t)replica->snapshot_fd); // NOLINT
    replica->snapshot_fd = -1;
}

static void add_snapshot_header(struct replica *replica, struct output *out) {
    replica->has_header = true;
    if (!replica->is_gyre) return output_header(out, '$', replica->snapshot_len);
    random_hex(replica->end_mark, sizeof replica->end_mark);
    output_raw(out, STR(TRANSFER_MARK_PREFIX));
    output_raw(out, (struct str){replica->end_mark, sizeof replica->end_mark});
    output_raw(out, STR("\r\n"));
}

static bool add_snapshot_piece(struct replica *replica, struct output *out) {
    if (!replica->has_header) add_snapshot_header(replica, out);
    bool grows = replica->snapshot_grows;
    uint64_t left = replica->snapshot_len - replica->snapshot_sent;
    size_t len = MIN(left, (uint64_t)PIECE_BYTES);
    off_t at = (off_t)replica->snapshot_sent;
    if (left > READ_AHEAD_BYTES && at % READ_AHEAD_BYTES < PIECE_BYTES)
        posix_fadvise(replica->snapshot_fd, at + READ_AHEAD_BYTES, READ_AHEAD_BYTES, POSIX_FADV_WILLNEED);
    if (pread(replica->snapshot_fd, output_reserve(out, len), len, at) != (ssize_t)len) {
        log_warning("The snapshot for a replica cannot be read back: %m");
        return false;
    }
    out->len += len;
    replica->snapshot_sent += len;
    if (grows || len < left) return true;
    if (replica->is_gyre) output_raw(out, (struct str){replica->end_mark, sizeof replica->end_mark});
    let_go_of_snapshot(replica);
    replica->state = REPLICA_ONLINE;
    replica->connection->caller.quitting = replica->wants_only_snapshot;
    return true;
}

bool replica_top_up(struct replica *replica) {
    struct connection *connection = replica->connection;
    struct caller *caller = &connection->caller;
    /* While it is in a batch, the answer to its PSYNC may be there too. */
    if (caller->in_batch) return true;
    enum replica_state state = replica->state;
    if (state == REPLICA_DOOMED) return false;
    if (output_limit_is_passed(connection)) {
        log_warning("The replica at %s:%d has fallen behind by more than its client-output-buffer-limit",
                    replica->address, replica->port);
        return false;
    }
    size_t from = caller->replies.len, room = from < PIECE_BYTES ? PIECE_BYTES : 0;
    if (room && state == REPLICA_GETS_SNAPSHOT && !add_snapshot_piece(replica, &caller->replies))
        return false;
    bool streams =
        state == REPLICA_ONLINE && (!replica->is_gyre || !replica->has_header || replica->acked_offset >= 0);
    bool is_joined =
        history_read(&replica->reader, &caller->replies, streams ? room : 0, &caller->wrote_mark);
    /* It must never hold a write that this server could lose. */
    hold_replies(caller, from, caller->wrote_mark);
    replicas_bytes_out += (int64_t)(caller->replies.len - from);
    return is_joined;
}

size_t replica_lag_bytes(const struct replica *replica) {
    bool reads = replica->state > REPLICA_AWAITS_MARKER && !replica->wants_only_snapshot;
    return reads ? (size_t)MAX(history_offset() - replica->reader.offset, 0) : 0;
}

void replica_free(struct replica *replica) {
    struct connection *connection = replica->connection;
    if (connection->caller.is_replica) {
        pthread_mutex_lock(&replicas_lock);
        link_remove(&replica->enrolled);
        pthread_mutex_unlock(&replicas_lock);
        link_remove(&replica->on_worker);
        herds[connection->worker->index].count--;
        loop_clear_timer(connection->worker->loop, &replica->tick);
        history_leave(&replica->reader);
        let_go_of_snapshot(replica);
        replicas_note_role();
        if (replica_is_whole(replica))
            log_notice("The replica at %s:%d has gone", replica->address, replica->port);
    }
    mem_free(replica);
}
