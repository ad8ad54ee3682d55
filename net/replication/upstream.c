#include "net/replication/upstream.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/host/thread.h"
#include "core/order/gate.h"
#include "net/replication/follower.h"
#include "net/replication/role.h"
#include "net/replication/transfer.h"
#include "store/blocking/waiter.h"
#include "store/history/history.h"
#include "store/keyspace/custody.h"
#include "store/keyspace/db.h"
#include "store/persist/reload.h"
#include "store/script/library.h"

enum {
    RETRY_FIRST_MS = 20,
    RETRY_LAST_MS = 1000,
    RETRY_SYNC_LAST_MS = 60000, /* Each try costs the primary a snapshot. */
};

/* One spell of following one server. Its thread frees it once it is no longer the current one. */
struct upstream {
    struct follower follower;
    void (*answered)(bool agreed);
    bool is_prepared, sync_failed;
    struct position from;
    struct sync_offer offer;
};

static struct {
    pthread_mutex_t lock;
    struct upstream *current; /* It changes only in an alone step, and with the lock. */
    struct upstream_status status;
    struct upstream_connection connection; /* While the link is up. */
    int64_t connection_offset;             /* Where its stream began. */
    int log_error;
    int64_t log_failed_at_us;
} state = {PTHREAD_MUTEX_INITIALIZER};

/* With no log to write to, the stream soon stands still, whatever the state of the socket. */
static bool is_stuck(void) { return state.status.link == LINK_UP && state.log_error; }

struct upstream_status upstream_status(void) {
    pthread_mutex_lock(&state.lock);
    struct upstream_status status = state.status;
    if (is_stuck()) {
        status.link = LINK_CONNECTING;
        status.down_since_us = state.log_failed_at_us;
        snprintf(status.error, sizeof status.error, "the log here cannot be written: %s",
                 strerrordesc_np(state.log_error));
    }
    const struct follower *f = state.current ? &state.current->follower : NULL;
    if (f) {
        status.heard_at_us = f->heard_at_us;
        status.received_offset = f->received_offset;
        status.snapshot_len = f->snapshot_len;
        status.snapshot_received = f->snapshot_received;
    }
    pthread_mutex_unlock(&state.lock);
    return status;
}

bool upstream_connection(struct upstream_connection *connection) {
    pthread_mutex_lock(&state.lock);
    bool is_open = state.status.link == LINK_UP && state.connection.id;
    if (is_open) {
        const struct follower *f = &state.current->follower;
        *connection = state.connection;
        connection->heard_at_us = f->heard_at_us;
        connection->bytes_in = f->received_offset - state.connection_offset;
    }
    pthread_mutex_unlock(&state.lock);
    return is_open;
}

void upstream_cut(void) {
    pthread_mutex_lock(&state.lock);
    if (state.status.link == LINK_UP) follower_interrupt(&state.current->follower);
    state.connection.id = 0;
    pthread_mutex_unlock(&state.lock);
}

static void unlock_and_tell(void) {
    role_note_link(is_stuck() ? LINK_CONNECTING : state.status.link, state.status.has_diverged);
    pthread_mutex_unlock(&state.lock);
}

void upstream_note_log_error(int error) {
    pthread_mutex_lock(&state.lock);
    if (!state.log_error) state.log_failed_at_us = clock_monotonic_us();
    state.log_error = error;
    unlock_and_tell();
}

/* Returns whether the error is news. */
static bool set_link(const struct upstream *u, enum link_state link, const char *error) {
    pthread_mutex_lock(&state.lock);
    struct upstream_status *status = &state.status;
    bool is_news =
        state.current == u && error && strncmp(status->error, error, sizeof status->error - 1) != 0;
    if (state.current == u) {
        if (status->link == LINK_UP) status->down_since_us = clock_monotonic_us();
        status->link = link;
        if (error) snprintf(status->error, sizeof status->error, "%s", error);
    }
    unlock_and_tell();
    return is_news;
}

static void on_applied(const struct shipment *shipment) {
    history_relay(buf_str(&shipment->source), shipment->last_db_index, shipment->parcel.caller.wrote_mark);
}

static void on_faulted(struct conveyor *conveyor) {
    pthread_mutex_lock(&state.lock);
    state.status.has_diverged = true;
    unlock_and_tell();
    follower_interrupt(CONTAINER_OF(conveyor, struct follower, conveyor));
}

static void prepare(void *context) {
    struct upstream *u = context;
    u->is_prepared = state.current == u && !(rules_now() & 1U << RULE_LOADING);
    link_settings_free(&u->follower.settings);
    link_settings_read(&u->follower.settings);
    if (!history_position(&u->from)) u->from = (struct position){0};
}

static void tell_answer(void *context) {
    struct upstream *u = context;
    if (state.current == u) u->answered(!u->follower.peer.error.len);
    u->answered = NULL;
}

static void take_new_id(void *context) {
    struct upstream *u = context;
    if (state.current == u) history_branch(u->offer.position.id);
}

static bool continue_history(struct upstream *u) {
    const char *id = u->offer.position.id;
    if (id[0] && strcmp(id, u->from.id) != 0) gate_run_and_wait(take_new_id, u);
    follower_start_at(&u->follower, u->from.offset, u->from.db_index);
    log_notice("Going on from offset %" PRId64 ", with no full sync", u->from.offset);
    return true;
}

static void note_in_step(struct upstream *u) {
    int fd = u->follower.peer.fd;
    struct upstream_connection connection = {caller_new_id(), fd, address_of_peer(fd), address_of_self(fd),
                                             clock_monotonic_us()};
    pthread_mutex_lock(&state.lock);
    if (state.current == u) {
        state.status.has_diverged = false;
        state.connection = connection;
        state.connection_offset = u->follower.received_offset;
    }
    unlock_and_tell();
}

static bool is_empty(void) {
    int64_t count = library_sizes().libraries;
    for (int i = 0; i < shard_count; i++)
        for (int index = 0; index < db_count(); index++)
            count += counter_get(&shards[i].dbs[index].key_count);
    return !count;
}

static bool sync_in_full(struct upstream *u) {
    struct follower *f = &u->follower;
    struct transfer transfer;
    int64_t start_us = clock_monotonic_us();
    set_link(u, LINK_SYNCING, NULL);
    /* With nothing to lose, it need not see all of the snapshot first. */
    if (!transfer_open(&transfer, f, is_empty())) {
        u->sync_failed = f->snapshot_received > 0;
        return false;
    }
    struct reload reload = {&transfer.file, u->offer.position, &f->conveyor.stopped};
    reload_start(&reload);
    /* Not sem_clockwait(), which ThreadSanitizer does not know. */
    for (struct timespec at;
         clock_gettime(CLOCK_REALTIME, &at), at.tv_sec++, sem_timedwait(&reload.done, &at);)
        if (transfer.is_over) follower_show_life(f);

    u->sync_failed = reload.error.len;
    if (u->sync_failed) {
        peer_fail(&f->peer, "%s", reload.error.ptr);
    } else {
        follower_start_at(f, reload.position.offset, reload.position.db_index);
        log_notice("Loaded the primary's snapshot of %zu bytes in %.3f seconds", transfer.file.bytes.len,
                   (double)(clock_monotonic_us() - start_us) / 1e6);
    }
    buf_free(&reload.error);
    transfer_close(&transfer);
    return !f->peer.error.len;
}

static void disown_history(void *unused) {
    (void)unused;
    if (upstream_status().has_diverged) history_forget();
}

static void halt(struct upstream *u) {
    struct follower *f = &u->follower;
    log_warning("Replication from %s:%d has halted, because %s. Send REPLICAOF again for a full sync.",
                f->host, f->port, f->peer.error.ptr);
    if (f->conveyor.fault.len) gate_run_and_wait(disown_history, NULL);
    set_link(u, LINK_HALTED, f->peer.error.ptr);
}

/* Returns whether the link came up. */
static bool follow_once(struct upstream *u) {
    struct follower *f = &u->follower;
    u->sync_failed = false;
    bool is_up = follower_connect(f, &u->from, u->answered != NULL, &u->offer);
    if (u->answered) gate_run_and_wait(tell_answer, u);
    is_up = is_up && (u->offer.is_full ? sync_in_full(u) : continue_history(u));
    if (is_up && f->db_index >= db_count()) {
        f->cannot_go_on = true;
        is_up = peer_fail(&f->peer, "its stream is in database %d, which is beyond `databases`", f->db_index);
    }
    if (is_up) {
        note_in_step(u);
        set_link(u, LINK_UP, "");
        follower_apply_stream(f);
    }
    if (f->cannot_go_on)
        halt(u);
    else if (set_link(u, LINK_CONNECTING, f->peer.error.ptr))
        log_warning("The link to the primary at %s:%d is down: %s", f->host, f->port, f->peer.error.ptr);
    peer_close(&f->peer);
    return is_up;
}

static void end_waits(struct call *c) { waiters_give_up_all(c, ERR_ROLE_CHANGED); }

static bool is_current(const struct upstream *u) {
    pthread_mutex_lock(&state.lock);
    bool current = state.current == u;
    pthread_mutex_unlock(&state.lock);
    return current;
}

static void *keep_following(void *context) {
    struct upstream *u = context;
    struct follower *f = &u->follower;
    /* A waiter that a replicated write served would write here what the primary never did. */
    conveyor_run_on_all_shards(end_waits, &f->conveyor.stopped);
    for (int rest_ms = 0; !f->cannot_go_on && follower_rest(f, rest_ms);) {
        gate_run_and_wait(prepare, u);
        if (!u->is_prepared || follow_once(u)) rest_ms = 0;
        rest_ms = u->sync_failed ? MIN(MAX(2 * rest_ms, RETRY_LAST_MS), RETRY_SYNC_LAST_MS)
                                 : MIN(MAX(2 * rest_ms, RETRY_FIRST_MS), RETRY_LAST_MS);
    }
    while (is_current(u)) follower_await_interrupt(f, -1);
    follower_free(f);
    mem_free(u);
    return NULL;
}

static void replace_current(struct upstream *next) {
    pthread_mutex_lock(&state.lock);
    if (state.current) follower_stop(&state.current->follower);
    state.current = next;
    struct upstream_status was = state.status;
    bool was_up = was.link == LINK_UP || was.link == LINK_NONE;
    /* Whoever makes it a primary takes its data as it is. */
    state.status = (struct upstream_status){.has_diverged = next && was.has_diverged};
    if (next) {
        state.status.link = LINK_CONNECTING;
        state.status.port = next->follower.port;
        state.status.down_since_us = was_up && history_offset() ? clock_monotonic_us() : was.down_since_us;
        memcpy(state.status.host, next->follower.host, sizeof state.status.host);
    }
    unlock_and_tell();
    /* To go on from where it halted would be to meet the same command again. */
    if (was.has_diverged || (next && was.link == LINK_HALTED)) history_forget();
    role_change(next ? next->follower.host : NULL, next ? next->follower.port : 0);
}

void upstream_take_turns(const char *host, int port, void (*answered)(bool agreed)) {
    struct upstream *u = mem_zalloc(sizeof *u);
    u->answered = answered;
    u->follower.conveyor.applied = on_applied;
    u->follower.conveyor.faulted = on_faulted;
    if (!follower_init(&u->follower, host, port)) panic("no descriptor is left for replication: %m");
    replace_current(u);
    log_notice("Following the primary at %s:%d", host, port);
    thread_start("upstream", keep_following, u);
}

bool replication_follows(const char *host, int port) {
    struct upstream_status status = upstream_status();
    return status.link != LINK_NONE && status.link != LINK_HALTED && status.port == port &&
           strcasecmp(status.host, host) == 0;
}

void replication_follow(const char *host, int port) {
    if (!replication_follows(host, port)) upstream_take_turns(host, port, NULL);
}

void replication_lead(void) {
    if (!custody.is_replica) return;
    replace_current(NULL);
    history_branch(NULL);
    log_notice("This server is a primary now");
}
