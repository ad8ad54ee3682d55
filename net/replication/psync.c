/* How a client becomes a replica, and the snapshot that a full sync begins with. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/config/info.h"
#include "core/order/gate.h"
#include "net/replication/failover.h"
#include "net/replication/replicas.h"
#include "net/replication/upstream.h"
#include "store/cluster/routes.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/keyspace/custody.h"
#include "store/persist/snapshot_file.h"
#include "store/persist/steward.h"

enum { FIRST_VALKEY_WITH_OWN_FORMAT = 9 };

static _Atomic int64_t full_count, partial_count, refused_partial_count;

static bool can_share_snapshot(const struct replica *first, const struct replica *second) {
    const struct capture_terms *a = &first->terms, *b = &second->terms;
    return first->is_gyre == second->is_gyre && a->for_valkey == b->for_valkey &&
           a->has_slots == b->has_slots && memcmp(&a->slots, &b->slots, sizeof a->slots) == 0;
}

static void tell_position(struct replica *replica, const struct position *position) {
    if (!replica->wants_only_snapshot) history_join(&replica->reader, str_of(position->id), position->offset);
    replica->state = REPLICA_AWAITS_SNAPSHOT;
    if (replica->never_reports) return;
    char line[96];
    snprintf(line, sizeof line, "+FULLRESYNC %s %" PRId64 "\r\n", position->id, position->offset);
    output_raw(&replica->connection->caller.replies, str_of(line));
}

static void make_snapshot(struct errand *errand, const atomic_bool *cancel);
static struct errand snapshot_errand = {make_snapshot};

struct marking {
    bool is_done, is_for_gyre;
};

/* All that wait, and want the same, get this one. */
static void mark_snapshot(void *context) {
    struct marking *marking = context;
    const struct replica *model = NULL;
    struct position position;
    /* A replica that has lost its place has no history to offer. */
    bool may_offer = !custody.is_replica || history_position(&position);
    pthread_mutex_lock(&replicas_lock);
    REPLICAS_EACH(replica) {
        if (replica->state != REPLICA_AWAITS_MARKER) continue;
        if (!may_offer) {
            replica->state = REPLICA_DOOMED;
        } else if (model && !can_share_snapshot(model, replica)) {
            steward_send_on(&snapshot_errand);
        } else {
            model = replica;
            if (!replica->wants_only_snapshot) history_keep();
            history_position(&position);
            tell_position(replica, &position);
        }
    }
    pthread_mutex_unlock(&replicas_lock);
    if (model) capture_begin(&model->terms);
    *marking = (struct marking){model != NULL, model && model->is_gyre};
    replicas_wake();
}

/* The steward's: the snapshot in the making. */
static int snapshot_fd;

static void offer_snapshot(uint64_t len, bool is_whole, bool has_failed) {
    pthread_mutex_lock(&replicas_lock);
    REPLICAS_EACH(replica) {
        bool begins = replica->state == REPLICA_AWAITS_SNAPSHOT;
        if (!begins && !replica->snapshot_grows) continue;
        if (begins && !has_failed) replica->snapshot_fd = fcntl(snapshot_fd, F_DUPFD_CLOEXEC, 0);
        replica->snapshot_len = len;
        replica->snapshot_grows = !is_whole || has_failed;
        if (has_failed || (begins && replica->snapshot_fd < 0))
            replica->state = REPLICA_DOOMED;
        else if (begins)
            replica->state = REPLICA_GETS_SNAPSHOT;
    }
    pthread_mutex_unlock(&replicas_lock);
    replicas_wake();
}

static void offer_part(uint64_t len) { offer_snapshot(len, false, false); }

/* Gyre reads every version, so it is sent the file while that is written. Others must be told the oldest
 * version that will do, which is known only at the end. */
static void make_snapshot(struct errand *errand, const atomic_bool *cancel) {
    (void)errand;
    struct marking marking;
    gate_run_and_wait(mark_snapshot, &marking);
    if (!marking.is_done) return;
    if ((snapshot_fd = snapshot_file_open_scratch()) < 0) snapshot_fd = -errno;
    uint64_t len;
    int error =
        snapshot_file_write_scratch(snapshot_fd, marking.is_for_gyre ? offer_part : NULL, cancel, &len);
    if (error) log_warning("The snapshot for a replica failed: %s", strerrordesc_np(error));
    offer_snapshot(len, true, error);
    if (snapshot_fd >= 0) close(snapshot_fd);
}

static bool take_over(struct call *c) {
    if (!custody.is_replica)
        reply_error(c, "ERR PSYNC FAILOVER can't be sent to a master.");
    else if (!str_equal_nocase(c->argv[1], str_of(history_status().now.id)))
        reply_error(c, "ERR PSYNC FAILOVER replid must match my replid.");
    else if (replication_is_managed)
        reply_error(c, "ERR FAILOVER not allowed in cluster mode.");
    else
        replication_lead();
    return !c->failed;
}

static bool may_serve(struct call *c) {
    if (failover_is_under_way())
        reply_error(c, "NOMASTERLINK Can't SYNC while failing over");
    else if (custody.is_replica && upstream_status().link != LINK_UP)
        reply_error(c, "NOMASTERLINK Can't SYNC while not connected with my master");
    else if (routes.enabled && !custody.is_replica && routes.standing != STANDING_PRIMARY)
        /* It may have restarted with less than its replicas have. */
        reply_error(c, "NOMASTERLINK Can't SYNC while not elected");
    return !c->failed;
}

static bool continues(struct call *c, struct replica *replica, int64_t first_byte) {
    if (replica->wants_only_snapshot || first_byte < 1 ||
        !history_join(&replica->reader, c->argv[1], first_byte - 1))
        return false;
    char line[64];
    snprintf(line, sizeof line, replica->knows_psync2 ? "CONTINUE %s" : "CONTINUE", history_status().now.id);
    reply_status(c, line);
    replica_enroll(replica, REPLICA_ONLINE);
    partial_count++;
    log_notice("The replica at %s:%d goes on from offset %" PRId64, replica->address, replica->port,
               first_byte - 1);
    return true;
}

/* A full sync is answered at the snapshot's marker. */
static void cmd_sync(struct call *c) {
    bool is_psync = c->argc > 1;
    int64_t first_byte = -1;
    if (c->caller->is_replica) return;
    if ((c->argc > 3 && STR_IS(c->argv[3], "FAILOVER") && !take_over(c)) || !may_serve(c) ||
        (is_psync && !arg_int64(c, 2, &first_byte)))
        return;
    struct replica *replica = replica_of(connection_of(c->caller));
    if (is_psync && continues(c, replica, first_byte)) return;
    refused_partial_count += is_psync && !STR_IS(c->argv[1], "?");
    full_count++;
    replica->never_reports = !is_psync;
    replica->is_gyre &= is_psync;
    replica->terms.for_valkey &= !replica->is_gyre;
    replica_enroll(replica, REPLICA_AWAITS_MARKER);
    log_notice("The replica at %s:%d gets a snapshot", replica->address, replica->port);
    steward_send_on(&snapshot_errand);
}
#define SYNC_FLAGS (CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_ASYNC_LOADING | CMD_NO_MULTI)
COMMAND(sync, .name = "sync", .handler = cmd_sync, .arity = 1, .span = SPAN_ALONE, .flags = SYNC_FLAGS,
        .docs = {"server", "1.0.0", "O(N) in the data", "", "Receive a snapshot, and then every write."});
COMMAND(psync, .name = "psync", .handler = cmd_sync, .arity = -3, .span = SPAN_ALONE, .flags = SYNC_FLAGS,
        .docs = {"server", "2.8.0", "O(N) in what is sent", "replicationid offset:int",
                 "Receive every write from an offset on, after a snapshot if need be."});

static void take_ack(struct call *c) {
    int64_t offset, synced_offset = -1;
    if (!c->caller->is_replica || !parse_int64(c->argv[2], &offset)) return;
    if (c->argc > 4 && STR_IS(c->argv[3], "FACK") && !parse_int64(c->argv[4], &synced_offset)) return;
    replica_note_ack(connection_of(c->caller)->replica, offset, synced_offset);
}

/* It is shown in INFO, whose fields it must not be able to forge. */
static void take_address(struct call *c, struct replica *replica, struct str address) {
    if (address.len > HOST_LEN_MAX)
        reply_errorf(c, "ERR REPLCONF ip-address provided by replica instance is too long: %zu bytes",
                     address.len);
    else if (!replication_is_host(address))
        reply_error(c, "ERR REPLCONF ip-address provided by replica instance is no address or host name");
    else
        snprintf(replica->address, sizeof replica->address, "%.*s", STR_FMT(address));
}

static void take_option(struct call *c, struct replica *replica, int at) {
    struct str name = c->argv[at], value = c->argv[at + 1];
    int64_t number;
    if (STR_IS(name, "listening-port")) {
        if (arg_int64_in(c, at + 1, INT32_MIN, INT32_MAX, NULL, &number)) replica->port = (int)number;
    } else if (STR_IS(name, "ip-address")) {
        take_address(c, replica, value);
    } else if (STR_IS(name, "capa")) {
        replica->knows_psync2 |= STR_IS(value, "psync2");
        replica->is_gyre |= STR_IS(value, "gyre");
    } else if (STR_IS(name, "version")) {
        const char *dot = memchr(value.ptr, '.', value.len);
        replica->terms.for_valkey =
            dot && parse_int64((struct str){value.ptr, (size_t)(dot - value.ptr)}, &number) &&
            number >= FIRST_VALKEY_WITH_OWN_FORMAT;
    } else if (STR_IS(name, "rdb-only")) {
        if (arg_int64_in(c, at + 1, 0, 1, NULL, &number)) replica->wants_only_snapshot = number;
    } else if (STR_IS(name, "rdb-filter-only") && (!value.len || STR_IS(value, "functions"))) {
        replica->terms = (struct capture_terms){.has_slots = true};
        replica->wants_only_snapshot |= value.len > 0;
    } else if (STR_IS(name, "group") && routes.enabled) {
        if (!str_equal(value, routes.own_group_id)) reply_error(c, "ERR This node is not in that group");
    } else if (STR_IS(name, "slots") && value.len == sizeof replica->terms.slots) {
        replica->terms.has_slots = true;
        memcpy(&replica->terms.slots, value.ptr, value.len);
    } else {
        reply_errorf(c, "ERR Unrecognized REPLCONF option: %.*s", STR_FMT(str_head(name, ERR_QUOTE_MAX)));
    }
}

static void cmd_replconf(struct call *c) {
    if (c->argc % 2 == 0) return reply_error(c, ERR_SYNTAX);
    bool is_ack = c->argc > 1 && STR_IS(c->argv[1], "ACK");
    if (is_ack) take_ack(c);
    /* Neither is ever answered, except where the answer has a place to fill. */
    if (!c->nested && (is_ack || (c->argc > 1 && STR_IS(c->argv[1], "GETACK")))) return;
    for (int at = 1; at < c->argc && !c->failed && !c->caller->is_replica; at += 2)
        take_option(c, replica_of(connection_of(c->caller)), at);
    if (!c->failed) reply_ok(c);
}
COMMAND(replconf, .name = "replconf", .handler = cmd_replconf, .arity = -1, .span = SPAN_CALLER,
        .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_ALLOW_BUSY,
        .docs = {"server", "3.0.0", "O(1)", "", "A replica's way to describe itself and report its offset."});

INFO_FIELDS(syncs, INFO_STATS) {
    info_int(out, "sync_full", full_count);
    info_int(out, "sync_partial_ok", partial_count);
    info_int(out, "sync_partial_err", refused_partial_count);
}
INFO_RESET(syncs) { full_count = partial_count = refused_partial_count = 0; }
