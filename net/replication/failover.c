#include "net/replication/failover.h"

#include <stdio.h>

#include "core/base/log.h"
#include "net/replication/handover.h"
#include "net/replication/upstream.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/keyspace/custody.h"

struct target {
    char host[HOST_LEN_MAX + 1]; /* Empty: whichever replica catches up first. */
    int port;
};

static bool has_caught_up(const struct handover *handover);
static void change_places(bool is_ready);

/* It changes only in an alone step. */
static struct {
    struct handover handover;
    struct target target;
    bool is_forced;
} failover = {{has_caught_up, change_places}};

bool failover_is_under_way(void) { return failover.handover.is_begun; }

const char *failover_state_name(void) {
    if (!failover_is_under_way()) return "no-failover";
    return failover.handover.is_decided ? "failover-in-progress" : "waiting-for-sync";
}

static bool is_target(const struct target *target, const struct replica *replica) {
    return replica_is_whole(replica) &&
           (!target->host[0] ||
            (target->port == replica->port && strcasecmp(target->host, replica->address) == 0));
}

static bool has_caught_up(const struct handover *handover) {
    bool found = false;
    pthread_mutex_lock(&replicas_lock);
    REPLICAS_EACH(replica) {
        found = is_target(&failover.target, replica) && replica_is_online(replica) &&
                replica_has_caught_up(replica, handover->offset);
        if (!found) continue;
        memcpy(failover.target.host, replica->address, sizeof replica->address);
        failover.target.port = replica->port;
        break;
    }
    pthread_mutex_unlock(&replicas_lock);
    return found;
}

static void call_off(const char *why) {
    log_notice("The failover is called off: %s", why);
    replication_lead();
    handover_end(&failover.handover);
}

static void on_answered(bool agreed) {
    agreed ? handover_end(&failover.handover) : call_off("the replica did not take over");
}

static void change_places(bool is_ready) {
    if (is_ready || failover.is_forced)
        upstream_take_turns(failover.target.host, failover.target.port, on_answered);
    else
        call_off("no replica caught up in time");
}

struct wish {
    struct target target;
    int64_t timeout_ms;
    bool is_forced;
};

static bool parse_wish(struct call *c, struct wish *wish) {
    for (int i = 1; i < c->argc && !c->failed; i++) {
        int64_t port;
        if (STR_IS(c->argv[i], "TIMEOUT") && i + 1 < c->argc && !wish->timeout_ms) {
            if (arg_int64(c, ++i, &wish->timeout_ms) && wish->timeout_ms <= 0)
                reply_error(c, "ERR FAILOVER timeout must be greater than 0");
        } else if (STR_IS(c->argv[i], "TO") && i + 2 < c->argc && !wish->target.host[0]) {
            struct str host = c->argv[++i];
            snprintf(wish->target.host, sizeof wish->target.host, "%.*s",
                     STR_FMT(host.len ? host : STR(" ")));
            if (arg_int64(c, ++i, &port)) wish->target.port = (int)MIN(MAX(port, -1), INT32_MAX);
        } else if (STR_IS(c->argv[i], "FORCE") && !wish->is_forced) {
            wish->is_forced = true;
        } else {
            reply_error(c, ERR_SYNTAX);
        }
    }
    return !c->failed;
}

static const char *find_objection(const struct wish *wish) {
    bool has_replicas = false, has_target = false, target_is_online = !wish->target.host[0];
    pthread_mutex_lock(&replicas_lock);
    REPLICAS_EACH(replica) {
        has_replicas |= replica_is_whole(replica);
        has_target |= is_target(&wish->target, replica);
        target_is_online |= is_target(&wish->target, replica) && replica_is_online(replica);
    }
    pthread_mutex_unlock(&replicas_lock);
    if (failover_is_under_way()) return "ERR FAILOVER already in progress.";
    if (custody.is_replica) return "ERR FAILOVER is not valid when server is a replica.";
    if (!has_replicas) return "ERR FAILOVER requires connected replicas.";
    if (wish->is_forced && !(wish->timeout_ms && wish->target.host[0]))
        return "ERR FAILOVER with force option requires both a timeout and target HOST and IP.";
    if (!has_target) return "ERR FAILOVER target HOST and PORT is not a replica.";
    return target_is_online ? NULL : "ERR FAILOVER target replica is not online.";
}

static void cmd_failover(struct call *c) {
    if (replication_is_managed)
        return reply_error(c,
                           "ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.");
    if (c->argc == 2 && STR_IS(c->argv[1], "ABORT")) {
        if (!failover_is_under_way()) return reply_error(c, "ERR No failover in progress.");
        call_off("a client asked for that");
        return reply_ok(c);
    }
    struct wish wish = {0};
    if (!parse_wish(c, &wish)) return;
    const char *objection = find_objection(&wish);
    if (objection) return reply_error(c, objection);
    failover.target = wish.target;
    failover.is_forced = wish.is_forced;
    handover_begin(&failover.handover, wish.timeout_ms);
    reply_ok(c);
}
COMMAND(failover, .name = "failover", .handler = cmd_failover, .arity = -1, .span = SPAN_ALONE,
        .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE,
        .docs = {"server", "6.2.0", "O(1)", "[TO host port:int [FORCE]] [ABORT] [TIMEOUT milliseconds:int]",
                 "Change places with a replica, once it has every write."});
