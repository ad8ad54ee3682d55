#include "net/connection/connection.h"

#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "core/base/log.h"
#include "core/memory/spares.h"
#include "net/connection/output_limit.h"
#include "net/connection/peers.h"
#include "net/replication/replicas.h"
#include "net/server/client_budget.h"
#include "store/access/auth.h"
#include "store/engine/admit.h"
#include "store/engine/hold.h"
#include "store/engine/rules.h"

SETTING(
    client_query_buffer_limit, .name = "client-query-buffer-limit", .type = SETTING_BYTES, .min = 1 << 20,
    .max = INT64_MAX, .initial = "1gb", .flags = SETTING_LIVE,
    .doc = "Close a client that has this much unexecuted input, counting queued commands and watched keys.");

enum {
    /* A stamped step always runs, so a share starts small, and doubles while its replies stay small. */
    SHARE_FIRST = 4,
    SHARE_MAX = 1024,
    SHARE_REPLY_BYTES = 256 << 10,
    UNSENT_BYTES_CAP = 1 << 20,
    GATHERED_BYTES_MAX = 8 << 10,
    READ_AHEAD_BYTES = 1 << 20,
    STRANGER_INPUT_MAX = 1 << 20,
    /* A client that has this much of an argument still to send, or has sent so much at once, is read straight
     * into place, one read at a time, and goes on being read so for a few reads more (bench/run: large
     * values). */
    LARGE_ARGUMENT_BYTES = 24 << 10,
    BULK_BYTES = 96 << 10,
    SINGLE_READS_AFTER = 16,
};

static bool is_stranger(const struct connection *c) { return !c->caller.authenticated && auth_is_required(); }

static bool may_hold_a_command(const struct connection *c) {
    size_t unread = input_unread(&c->input).len;
    return unread && unread >= c->parser.needed;
}

/* A client that is not reading stops being executed but is still read: it may be writing a whole pipeline
 * first. While replies are the smaller of the two, executing frees more than it takes. */
static bool is_stalled(const struct connection *c) {
    size_t unsent = connection_unsent(c);
    return unsent > UNSENT_BYTES_CAP && !c->caller.is_replica && unsent > input_unread(&c->input).len;
}

static void finish_share(struct connection *c) {
    size_t bytes = c->caller.is_replica ? 0 : c->caller.replies.len - c->replies_before_share;
    if (bytes > SHARE_REPLY_BYTES)
        c->share_limit = (uint32_t)MAX((size_t)c->share_taken * SHARE_REPLY_BYTES / bytes, (size_t)1);
    else if (c->share_taken == c->share_limit && bytes <= SHARE_REPLY_BYTES / 2)
        c->share_limit = MIN(c->share_limit * 2, (uint32_t)SHARE_MAX);
    input_take_back(&c->input);
}

static bool holds_too_much_input(const struct connection *c, bool runnable) {
    const struct transaction *transaction = &c->caller.transaction;
    size_t held = input_unread(&c->input).len + transaction->bytes + transaction->watch_bytes;
    if (LIKELY(held <= STRANGER_INPUT_MAX)) return false;
    return held > (size_t)setting_client_query_buffer_limit.number || (!runnable && is_stranger(c));
}

static size_t missing_len(const struct connection *c) {
    return c->parser.needed - MIN(c->parser.needed, input_unread(&c->input).len);
}

/* `hungry`: it can do nothing more with what it has. */
static enum input_mode input_mode(struct connection *c, bool hungry) {
    if (UNLIKELY(missing_len(c) >= LARGE_ARGUMENT_BYTES) && !c->tls)
        c->single_reads_left = SINGLE_READS_AFTER;
    if (UNLIKELY(c->single_reads_left) && !c->caller.gone) return hungry ? INPUT_ONCE : INPUT_OFF;
    return hungry || input_unread(&c->input).len <= READ_AHEAD_BYTES ? INPUT_STREAM : INPUT_OFF;
}

static struct iovec room_to_read_into(struct socket *socket) {
    struct connection *c = CONTAINER_OF(socket, struct connection, socket);
    if (!missing_len(c) || c->input.lent) return (struct iovec){0};
    return c->parser.needed < SPARE_BYTES_MIN ? input_room_for_many(&c->input, BULK_BYTES)
                                              : input_room(&c->input, c->parser.needed);
}

static void mark_dropped(struct connection *c) {
    c->dropped = true;
    shutdown(c->socket.fd, SHUT_RDWR); /* The descriptor stays until no other thread can ask about it. */
    /* Reading now reopens no window, so without a reset a client that has filled it would wait a minute. */
    int unread;
    if (ioctl(c->socket.fd, FIONREAD, &unread) == 0 && unread)
        setsockopt(c->socket.fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
}

static NOINLINE void limit_output(struct connection *c) {
    if (c->dropped || !output_limit_is_passed(c)) return;
    log_warning("Closing client %lu, which has passed its client-output-buffer-limit", c->caller.id);
    mark_dropped(c);
}

/* On keys, or on admission as in WAIT. A hang-up ends either. Not while it is in a batch: a shard may be
 * setting `waiter`. */
static bool is_blocked(const struct caller *caller) {
    return caller->waiter || (caller->asleep && caller->wait_ends_us);
}

/* A command that may block ends its share. If it did not block, its reply waits for those of the rest of the
 * pipeline, or each would cost a send (bench/run commands: BLPOP). */
static bool gathers_replies(const struct connection *c) {
    const struct caller *caller = &c->caller;
    return c->share_was_cut && connection_unsent(c) < GATHERED_BYTES_MAX && !caller->asleep &&
           !caller->gone && !caller->quitting && (caller->in_batch || !is_blocked(caller));
}

/* Works out what the connection should do next. Every event ends here. */
static void attend(struct connection *c) {
    struct caller *caller = &c->caller;
    if (c->socket.closing) return;
    if (UNLIKELY(caller->is_replica) && !c->dropped && !caller->gone && !replica_top_up(c->replica))
        mark_dropped(c);
    if (UNLIKELY(connection_unsent(c) >= output_limit_least || c->over_soft_limit_at_us)) limit_output(c);
    client_budget_note(c);
    int64_t now_us = loop_now_us(c->worker->loop);
    peak_note(&c->worker->input_peak, c->input.capacity, now_us);
    peak_note(&c->worker->output_peak, connection_unsent(c), now_us);
    if (hold_released_len(caller) && !c->outgoing.left && !c->dropped && link_alone(&c->send_queued) &&
        !gathers_replies(c)) {
        link_append(&c->worker->want_send, &c->send_queued);
        c->active_at_us = now_us; /* A waiter that was just served is not idle. */
    }
    if (caller->in_batch) {
        if (input_unread(&c->input).len > READ_AHEAD_BYTES && may_hold_a_command(c))
            loop_want_input(&c->socket, INPUT_OFF);
        return;
    }
    if (c->input.lent) finish_share(c);

    bool has_command = may_hold_a_command(c) && !is_blocked(caller);
    bool reads_on = !has_command || is_stalled(c);
    bool runnable = !reads_on && !caller->asleep;
    if (UNLIKELY(holds_too_much_input(c, !reads_on)) && !c->dropped) {
        log_warning("Closing client %lu, which has passed its limit of unexecuted input", caller->id);
        counter_add(&c->worker->traffic[TRAFFIC_INPUT_LIMIT_DROPS], 1);
        mark_dropped(c);
    }
    bool has_left = c->socket.ended && (!has_command || caller->paused);
    if (UNLIKELY(caller->gone || c->dropped || caller->quitting || has_left)) {
        caller->gone = true;
        runnable = false;
        reads_on = true;
        if (!c->socket.reading_into) input_free(&c->input);
    }
    loop_want_input(&c->socket, input_mode(c, reads_on));

    if (runnable || caller_has_errand(caller)) {
        if (link_alone(&c->queued)) link_append(&c->worker->ready, &c->queued);
    } else if (caller->gone && caller_is_idle(caller) && (c->dropped || !connection_unsent(c))) {
        link_remove(&c->queued);
        link_remove(&c->send_queued);
        if (c->tls && !c->dropped) tls_say_goodbye(c->tls, c->socket.fd, STR(""));
        loop_close(&c->socket);
    }
}

void connection_drop(struct connection *c) {
    if (c->dropped || c->socket.closing) return;
    mark_dropped(c);
    /* In an alone step its worker is stopped, so its queues are ours; the turn that follows finds it there.
     */
    if (!c->caller.in_batch && link_alone(&c->queued)) link_append(&c->worker->ready, &c->queued);
}

static void admit_protocol_error(struct connection *c, struct batch *batch, const char *error) {
    char text[96];
    snprintf(text, sizeof text, "ERR Protocol error: %s", error);
    batch_admit_error(batch, &c->caller, text);
    c->caller.quitting = true;
}

/* A client may be so quick that its large arguments are always whole before anyone looks. */
static NOINLINE void note_large_arguments(struct connection *c, const struct request *request) {
    for (int i = 0; i < request->argc && !c->tls; i++)
        if (request->argv[i].len >= LARGE_ARGUMENT_BYTES) c->single_reads_left = SINGLE_READS_AFTER;
}

static void admit_commands(struct connection *c, struct batch *batch) {
    struct caller *caller = &c->caller;
    struct str unread = input_unread(&c->input);
    enum verdict verdict = ADMITTED;
    uint32_t taken = 0;
    struct admission admission;
    admission_begin(&admission, caller);
    /* If the command that waited to run alone is refused now, another must not follow a write into its batch:
     * the log and the history would not have that write yet. */
    uint32_t limit = batch->desk->sender.alone ? 1 : c->share_limit;
    while (verdict == ADMITTED && taken < limit) {
        struct request request;
        enum request_status status =
            request_parse(&c->parser, unread,
                          UNLIKELY(admission.needs_checks) && is_stranger(c) ? FROM_STRANGER : FROM_CLIENT,
                          &batch->arena, &request);
        if (status != REQUEST_COMPLETE) {
            if (status == REQUEST_BROKEN) admit_protocol_error(c, batch, request.error);
            break;
        }
        if (UNLIKELY(request.len >= LARGE_ARGUMENT_BYTES)) note_large_arguments(c, &request);
        if (LIKELY(request.argc)) verdict = batch_admit(batch, &admission, &request);
        if (UNLIKELY(verdict == NOT_YET || verdict == ONLY_ALONE)) break;
        unread.ptr += request.len;
        unread.len -= request.len;
        taken++;
    }
    c->input.start = c->input.end - unread.len;
    c->input.lent = true;
    caller->input = c->input.block;
    c->share_taken = taken;
    c->share_was_cut = verdict == ADMITTED_LAST && may_hold_a_command(c) && caller->last_command &&
                       caller->last_command->flags & CMD_BLOCKING;
    c->requests += taken;
    c->pipelines += taken > 0;
    counter_add(&c->worker->traffic[TRAFFIC_REQUESTS], taken);
    counter_add(&c->worker->traffic[TRAFFIC_PIPELINES], taken > 0);
    c->replies_before_share = caller->replies.len;
    if (verdict == ONLY_ALONE && !taken) link_append(&c->worker->want_alone, &c->queued);
}

void connection_admit(struct connection *c, struct batch *batch) {
    struct caller *caller = &c->caller;
    if (UNLIKELY(caller_has_errand(caller)))
        caller_admit_errand(caller, batch);
    else if (!c->dropped && !caller->gone && !caller->waiter)
        admit_commands(c, batch);
    caller->rules &= ~(1U << RULE_BUSY); /* It is put on a caller for one admission. */
    batch_end_share(batch, caller);
    if (!caller->in_batch) attend(c);
}

static void send_next(struct connection *c) {
    const struct msghdr *message = outgoing_message(&c->outgoing);
    if (LIKELY(!c->tls))
        loop_send(&c->socket, message);
    else if (tls_encrypt(c->tls, message))
        loop_send(&c->socket, tls_message(c->tls));
    else
        connection_drop(c);
}

void connection_send(struct connection *c) {
    link_remove(&c->send_queued);
    outgoing_start(&c->outgoing, hold_take_released(&c->caller));
    c->replies_before_share = c->caller.replies.len;
    send_next(c);
}

static void on_sent(struct socket *socket, ssize_t result) {
    struct connection *c = CONTAINER_OF(socket, struct connection, socket);
    if (UNLIKELY(result <= 0)) {
        mark_dropped(c);
    } else {
        c->bytes_out += (size_t)result;
        c->active_at_us = loop_now_us(socket->loop);
        counter_add(&c->worker->traffic[TRAFFIC_BYTES_OUT], result);
        counter_add(&c->worker->traffic[TRAFFIC_WRITES], 1);
        outgoing_advance(&c->outgoing, (size_t)result);
        if (c->outgoing.left) send_next(c);
    }
    attend(c);
}

static void on_received(struct socket *socket, struct str bytes) {
    struct connection *c = CONTAINER_OF(socket, struct connection, socket);
    c->bytes_in += bytes.len;
    c->active_at_us = loop_now_us(socket->loop);
    counter_add(&c->worker->traffic[TRAFFIC_BYTES_IN], (int64_t)bytes.len);
    c->reads++;
    counter_add(&c->worker->traffic[TRAFFIC_READS], 1);
    if (bytes.len && !c->caller.gone) input_append(&c->input, bytes, c->parser.needed);
    if (UNLIKELY(c->single_reads_left)) {
        if (!missing_len(c)) c->input.proven_len = MAX(c->input.proven_len, c->parser.needed);
        if (!--c->single_reads_left) c->input.proven_len = 0;
    }
    if (UNLIKELY(input_unread(&c->input).len >= BULK_BYTES) && !c->tls && !is_stranger(c))
        c->single_reads_left = SINGLE_READS_AFTER;
    attend(c);
}

static void on_records_sent(struct socket *socket, ssize_t result) {
    struct connection *c = CONTAINER_OF(socket, struct connection, socket);
    size_t plain_len = result > 0 ? tls_advance(c->tls, (size_t)result) : 0;
    if (result <= 0 || plain_len) {
        on_sent(socket, (ssize_t)plain_len);
        return;
    }
    c->active_at_us = loop_now_us(socket->loop);
    loop_send(socket, tls_message(c->tls));
}

/* A hang-up without TLS's own notice counts as one with it: a command that is cut short never runs. */
static void on_records_received(struct socket *socket, struct str records) {
    struct connection *c = CONTAINER_OF(socket, struct connection, socket);
    if (!records.len) on_received(socket, records);
    enum tls_reading reading = TLS_GOES_ON;
    while (records.len && reading == TLS_GOES_ON && !c->dropped && !socket->closing) {
        char plain[TLS_RECORD_MAX];
        size_t len;
        reading = tls_decrypt(c->tls, &records, plain, &len);
        if (len) on_received(socket, (struct str){plain, len});
    }
    if (reading == TLS_ENDED) shutdown(socket->fd, SHUT_RD); /* The next read then finds the end. */
    if (reading == TLS_BROKEN) connection_drop(c);
}

static void on_closed(struct socket *socket) {
    struct connection *c = CONTAINER_OF(socket, struct connection, socket);
    link_remove(&c->member);
    client_budget_count(c, 0);
    atomic_fetch_sub(&c->worker->connection_count, 1);
    input_free(&c->input);
    outgoing_free(&c->outgoing);
    tls_session_free(c->tls);
    if (c->replica) replica_free(c->replica);
    caller_free(&c->caller);
    mem_free(c);
}

static void on_attend(struct caller *caller) { attend(connection_of(caller)); }

/* The kernel is asked, because the connection's own thread may not have woken to the hang-up yet. */
static bool has_hung_up(const struct caller *caller) {
    struct pollfd peer = {.fd = connection_of(caller)->socket.fd, .events = POLLRDHUP};
    return poll(&peer, 1, 0) == 1;
}

static struct caller *find_peer(uint64_t id) {
    for (int i = 0; i < worker_count; i++) {
        LINK_EACH (link, &workers[i].connections) {
            struct connection *c = CONTAINER_OF(link, struct connection, member);
            if (c->caller.id == id && !c->caller.gone && !c->dropped) return &c->caller;
        }
    }
    return NULL;
}

static void log_in_by_certificate(struct connection *c) {
    struct buf name = {0};
    if (tls_user_name(c->tls, &name)) auth_log_in_by_certificate(&c->caller, buf_str(&name));
    buf_free(&name);
}

static void on_arrival(struct task *task) {
    struct connection *c = CONTAINER_OF(task, struct connection, arrival);
    c->opened_at_us = c->active_at_us = loop_now_us(c->worker->loop);
    link_append(&c->worker->connections, &c->member);
    if (c->tls) log_in_by_certificate(c);
    loop_add(c->worker->loop, &c->socket);
}

void connection_open(struct worker *worker, int fd, const union address *peer, struct tls_session *tls) {
    static const struct socket_events events = {
        .received = on_received, .room = room_to_read_into, .sent = on_sent, .closed = on_closed};
    static const struct socket_events tls_events = {
        .received = on_records_received, .sent = on_records_sent, .closed = on_closed};
    static const struct caller_hooks hooks = {.attend = on_attend,
                                              .hung_up = has_hung_up,
                                              .find_peer = find_peer,
                                              .print_address = peer_print_address,
                                              .describe = peer_describe,
                                              .each_peer = peers_each,
                                              .drop = peer_drop};
    struct connection *c = mem_alloc_lines(sizeof *c);
    *c = (struct connection){.socket = {.fd = fd, .events = tls ? &tls_events : &events},
                             .tls = tls,
                             .worker = worker,
                             .share_limit = SHARE_FIRST,
                             .arrival = {.run = on_arrival},
                             .peer = *peer};
    link_init(&c->queued);
    link_init(&c->send_queued);
    caller_init(&c->caller, &worker->desk, &hooks);
    c->caller.local = address_is_local(peer);
    atomic_fetch_add(&worker->connection_count, 1);
    loop_post(worker->loop, &c->arrival);
}
