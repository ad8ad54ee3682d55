/* What replicas report, and those who wait for it: WAIT, WAITAOF and min-replicas-to-write. */
#include "core/base/clock.h"
#include "net/replication/handover.h"
#include "net/replication/replicas.h"
#include "store/exec/args.h"
#include "store/exec/block.h"
#include "store/exec/reply.h"
#include "store/keyspace/custody.h"
#include "store/persist/log_writer.h"
#include "store/persist/policy.h"

static bool apply_minimum(struct buf *why) {
    (void)why;
    replicas_recount();
    return true;
}
SETTING(min_replicas_to_write, .name = "min-replicas-to-write", .alias = "min-slaves-to-write",
        .type = SETTING_INT, .min = 0, .max = INT32_MAX, .initial = "0", .flags = SETTING_LIVE,
        .apply = apply_minimum, .doc = "Refuse writes unless this many replicas have reported lately.");
SETTING(min_replicas_max_lag, .name = "min-replicas-max-lag", .alias = "min-slaves-max-lag",
        .type = SETTING_INT, .min = 0, .max = INT32_MAX, .initial = "10", .flags = SETTING_LIVE,
        .apply = apply_minimum,
        .doc = "How many seconds ago a replica may have last reported, to count for min-replicas-to-write.");

/* Until then there are enough, even if none reports again. */
static _Atomic int64_t enough_until_us;

static bool has_minimum(void) {
    return setting_min_replicas_to_write.number && setting_min_replicas_max_lag.number;
}

/* A lag is counted in whole seconds. */
static int64_t good_until_us(const struct replica *replica) {
    return replica_is_online(replica)
               ? replica->acked_at_us + (setting_min_replicas_max_lag.number + 1) * 1000000
               : 0;
}

static int count_good_at(int64_t at_us) {
    int count = 0;
    REPLICAS_EACH(replica) count += good_until_us(replica) >= at_us;
    return count;
}

int replicas_good_count(void) {
    pthread_mutex_lock(&replicas_lock);
    int count = has_minimum() ? count_good_at(clock_monotonic_us()) : -1;
    pthread_mutex_unlock(&replicas_lock);
    return count;
}

void replicas_recount(void) {
    int64_t until_us = 0;
    pthread_mutex_lock(&replicas_lock);
    REPLICAS_EACH(replica) {
        if (has_minimum() && good_until_us(replica) > until_us &&
            count_good_at(good_until_us(replica)) >= setting_min_replicas_to_write.number)
            until_us = good_until_us(replica);
    }
    enough_until_us = until_us;
    pthread_mutex_unlock(&replicas_lock);
    rule_enforce(RULE_FEW_REPLICAS, has_minimum() && !custody.is_replica);
    handovers_look_again();
}

ADMISSION_RULE(RULE_FEW_REPLICAS) {
    if (!(flags & CMD_WRITE) || clock_monotonic_us() < enough_until_us) return RULING_ALLOW;
    buf_printf(why, "NOREPLICAS Not enough good replicas to write.");
    return RULING_REFUSE;
}

void replica_note_ack(struct replica *replica, int64_t offset, int64_t synced_offset) {
    pthread_mutex_lock(&replicas_lock);
    bool has_moved = offset > replica->acked_offset || synced_offset > replica->synced_offset;
    replica->acked_offset = MAX(replica->acked_offset, offset);
    replica->synced_offset = synced_offset;
    replica->acked_at_us = clock_monotonic_us();
    pthread_mutex_unlock(&replicas_lock);
    replicas_recount();
    if (has_moved) desks_wake_sleepers();
}

void replicas_ask_for_acks(int64_t offset) {
    static int64_t asked_at = -1;
    pthread_mutex_lock(&replicas_lock);
    int64_t now = history_offset();
    bool is_asked = offset <= asked_at && asked_at <= now;
    if (!is_asked && !link_alone(&replicas) && !custody.is_replica) {
        history_say(STR("*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n"));
        asked_at = now;
    }
    pthread_mutex_unlock(&replicas_lock);
}

/* The offset may be that of an earlier history. */
static int64_t wrote_offset(const struct caller *caller) {
    return MIN(caller->wrote_offset, history_offset());
}

static int64_t count_having_writes(const struct caller *caller, bool synced) {
    int64_t count = 0, offset = wrote_offset(caller);
    pthread_mutex_lock(&replicas_lock);
    REPLICAS_EACH(replica)
    count +=
        replica_is_online(replica) && (synced ? replica->synced_offset : replica->acked_offset) >= offset;
    pthread_mutex_unlock(&replicas_lock);
    return count;
}

static bool writes_are_synced(const struct caller *caller) {
    struct log_status log = log_status();
    return log.whole && log.synced_mark >= caller->wrote_mark;
}

static void cmd_waitaof(struct call *c) {
    int64_t local, wanted, timeout_us;
    if (!arg_int64_in(c, 1, 0, 1, NULL, &local) ||
        !arg_int64_in(c, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &wanted) || !arg_timeout_ms(c, 3, &timeout_us))
        return;
    if (custody.is_replica)
        return reply_error(
            c, "ERR WAITAOF cannot be used with replica instances. Please also note that writes to "
               "replicas are just local and are not propagated.");
    if (local && !setting_appendonly.number)
        return reply_error(c, "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");
    reply_array(c, 2);
    reply_int(c, writes_are_synced(c->caller));
    reply_int(c, count_having_writes(c->caller, true));
}

static void cmd_wait(struct call *c) {
    int64_t wanted, timeout_us;
    if (custody.is_replica)
        reply_error(
            c, "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a "
               "replica is configured to be writable (which is not the default) writes to replicas are "
               "just local and are not propagated.");
    else if (arg_int64(c, 1, &wanted) && arg_timeout_ms(c, 2, &timeout_us))
        reply_int(c, count_having_writes(c->caller, false));
}

static void reply_wait_error(struct call *c) { reply_error(c, c->caller->wait_error); }

struct demand {
    bool is_valid, local, synced;
};

/* These wait on admission, where they need no shard. Their last two arguments count replicas and
 * milliseconds. Malformed arguments go straight on to the handler. */
static enum verdict admit_when_acknowledged(struct batch *batch, struct step *step, struct demand demand) {
    struct caller *caller = step->caller;
    if (!step_opens_share(batch)) return NOT_YET;
    int64_t wanted, timeout_ms;
    if (custody.is_replica && caller->wait_ends_us) caller->wait_error = ERR_ROLE_CHANGED;
    if (demand.is_valid && !custody.is_replica && parse_int64(step->argv[step->argc - 2], &wanted) &&
        wanted >= 0 && parse_int64(step->argv[step->argc - 1], &timeout_ms) && timeout_ms >= 0 &&
        timeout_ms < INT64_MAX - order_time_ms()) {
        /* First, so that a sync that ends after the look below wakes the caller. */
        if (demand.local) log_hurry(caller->wrote_mark);
        bool lacks_replicas = count_having_writes(caller, demand.synced) < wanted;
        if (lacks_replicas) replicas_ask_for_acks(wrote_offset(caller));
        if ((lacks_replicas || (demand.local && !writes_are_synced(caller))) && desk_wait(caller, timeout_ms))
            return NOT_YET;
    }
    step_answer(batch, step, caller->wait_error ? reply_wait_error : step->command->handler);
    desk_end_wait(caller);
    return ADMITTED;
}

static enum verdict admit_waitaof(struct batch *batch, struct step *step) {
    int64_t local = 0;
    bool is_valid =
        parse_int64(step->argv[1], &local) && (local == 0 || (local == 1 && setting_appendonly.number));
    return admit_when_acknowledged(batch, step, (struct demand){is_valid, local, .synced = true});
}
COMMAND(waitaof, .name = "waitaof", .handler = cmd_waitaof, .admit = admit_waitaof, .arity = 4,
        .span = SPAN_CALLER, .flags = CMD_BLOCKING, .acl = ACL_CONNECTION,
        .tips = "request_policy:all_shards response_policy:agg_min",
        .docs = {"generic", "7.2.0", "O(1)", "numlocal:int numreplicas:int timeout:int",
                 "Wait until this connection's writes are synced to the log, here and on replicas."});

static enum verdict admit_wait(struct batch *batch, struct step *step) {
    return admit_when_acknowledged(batch, step, (struct demand){.is_valid = true});
}
COMMAND(wait, .name = "wait", .handler = cmd_wait, .admit = admit_wait, .arity = 3, .span = SPAN_CALLER,
        .flags = CMD_BLOCKING, .acl = ACL_CONNECTION,
        .tips = "request_policy:all_shards response_policy:agg_min",
        .docs = {"generic", "3.0.0", "O(1)", "numreplicas:int timeout:int",
                 "Wait until this many replicas have this connection's writes."});
