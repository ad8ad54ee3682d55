/* The commands with which a client opens, checks and ends its conversation. */
#include "core/base/version.h"
#include "store/access/auth.h"
#include "store/access/redact.h"
#include "store/cluster/routes.h"
#include "store/commands/connection/client.h"
#include "store/engine/transaction.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/keyspace/custody.h"
#include "store/keyspace/db.h"
#include "store/pubsub/topic.h"

#define OPENING_FLAGS (CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY)

static void reply_pong_as_message(struct call *c) {
    reply_array(c, 2);
    reply_bulk(c, STR("pong"));
    reply_bulk(c, c->argc == 2 ? c->argv[1] : STR(""));
}

/* So that Sentinel replaces a primary whose disk has failed. */
static NOINLINE bool reply_why_nothing_is_stored(struct call *c) {
    struct buf why = {0};
    for (enum rule rule = RULE_SAVE_FAILED; rule <= RULE_LOG_FAILED && !why.len && !c->nested && !c->scripted;
         rule++)
        if (rules_now() & 1U << rule) admission_rules[rule](c->step, CMD_WRITE, &why);
    bool refuses = why.len;
    if (refuses) reply_error(c, why.ptr);
    buf_free(&why);
    return refuses;
}

static void cmd_ping(struct call *c) {
    if (UNLIKELY(rules_now()) && c->argc <= 2 && reply_why_nothing_is_stored(c)) return;
    if (c->argc > 2)
        reply_arity_error(c);
    else if (UNLIKELY(caller_only_listens(c->caller)))
        reply_pong_as_message(c);
    else if (c->argc == 2)
        reply_bulk(c, c->argv[1]);
    else
        output_raw(c->out, STR("+PONG\r\n"));
}
COMMAND(ping, .name = "ping", .handler = cmd_ping, .arity = -1, .span = SPAN_CALLER,
        .flags = CMD_FAST | CMD_WHILE_SUBSCRIBED, .acl = ACL_CONNECTION,
        .tips = "request_policy:all_shards response_policy:all_succeeded",
        .docs = {"connection", "1.0.0", "O(1)", "[message]", "Check that the server answers."});

static void cmd_echo(struct call *c) { reply_bulk(c, c->argv[1]); }
COMMAND(echo, .name = "echo", .handler = cmd_echo, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE | CMD_FAST, .acl = ACL_CONNECTION,
        .docs = {"connection", "1.0.0", "O(1)", "message", "Send the message back."});

static void cmd_select(struct call *c) {
    int64_t index;
    if (!arg_int64_in(c, 1, INT32_MIN, INT32_MAX, NULL, &index)) return;
    if (routes.enabled && index) return reply_error(c, "ERR SELECT is not allowed in cluster mode");
    if (index < 0 || index >= db_count()) {
        reply_error(c, ERR_DB_RANGE);
        return;
    }
    c->caller->db_index = (int)index;
    reply_ok(c);
}
COMMAND(select, .name = "select", .handler = cmd_select, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE | CMD_FAST, .acl = ACL_CONNECTION,
        .docs = {"connection", "1.0.0", "O(1)", "index:int", "Use another numbered database."});

static void cmd_quit(struct call *c) {
    c->caller->quitting = true;
    reply_ok(c);
}
COMMAND(quit, .name = "quit", .handler = cmd_quit, .arity = -1, .span = SPAN_CALLER,
        .flags = OPENING_FLAGS | CMD_NOT_QUEUED | CMD_WHILE_SUBSCRIBED, .acl = ACL_CONNECTION,
        .docs = {"connection", "1.0.0", "O(1)", "", "Close the connection once its replies have been sent.",
                 "7.2.0", "closing the socket"});

/* Other callers' steps read a listener's RESP version, so it changes only with every shard in hand. */
static enum verdict admit_resp_change(struct batch *batch, struct step *step) {
    if (!step->caller->listener) {
        step_answer(batch, step, step->command->handler);
        return ADMITTED;
    }
    step_bundle(batch, step)->everything = true;
    return ADMITTED_LAST;
}

static void cmd_reset(struct call *c) {
    caller_reset(c->caller);
    if (c->caller->listener) listener_reset(c->caller->listener);
    reply_status(c, "RESET");
}

static enum verdict admit_reset(struct batch *batch, struct step *step) {
    struct caller *caller = step->caller;
    step->muted = false;
    enum verdict verdict = admit_resp_change(batch, step);
    transaction_admit_cleanup(caller, batch);
    return verdict;
}
COMMAND(reset, .name = "reset", .handler = cmd_reset, .admit = admit_reset, .arity = 1, .span = SPAN_CALLER,
        .flags = OPENING_FLAGS | CMD_CHANGES_USER | CMD_NOT_QUEUED | CMD_WHILE_SUBSCRIBED,
        .acl = ACL_CONNECTION,
        .docs = {"connection", "6.2.0", "O(1)", "", "Return the connection to the state of a new one."});

static void reply_greeting(struct call *c) {
    reply_map(c, 7);
    reply_bulk(c, STR("server"));
    reply_bulk(c, STR("redis"));
    reply_bulk(c, STR("version"));
    reply_bulk(c, STR(REDIS_VERSION));
    reply_bulk(c, STR("proto"));
    reply_int(c, c->resp);
    reply_bulk(c, STR("id"));
    reply_int(c, (int64_t)c->caller->id);
    reply_bulk(c, STR("mode"));
    reply_bulk(c, routes.enabled ? STR("cluster") : STR("standalone"));
    reply_bulk(c, STR("role"));
    reply_bulk(c, custody.is_replica ? STR("replica") : STR("master"));
    reply_bulk(c, STR("modules"));
    reply_array(c, 0);
}

static void cmd_hello(struct call *c) {
    int64_t resp = c->resp;
    if (c->argc > 1 && !arg_int64_in(c, 1, INT64_MIN, INT64_MAX,
                                     "ERR Protocol version is not an integer or out of range", &resp))
        return;
    if (resp != 2 && resp != 3) {
        reply_error(c, "NOPROTO unsupported protocol version");
        return;
    }
    int user_at = 0, name_at = 0;
    for (int i = 2; i < c->argc; i++) {
        if (STR_IS(c->argv[i], "AUTH") && i + 2 < c->argc) {
            user_at = i + 1;
            i += 2;
        } else if (STR_IS(c->argv[i], "SETNAME") && i + 1 < c->argc) {
            name_at = ++i;
            if (!client_name_is_valid(c, c->argv[name_at])) return;
        } else {
            reply_errorf(c, "ERR Syntax error in HELLO option '%.*s'", STR_FMT(c->argv[i]));
            return;
        }
    }
    if (user_at && !auth_log_in(c, c->argv[user_at], c->argv[user_at + 1])) return;
    if (!c->caller->authenticated && auth_is_required()) {
        reply_error(c,
                    "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO "
                    "<proto> AUTH <user> <pass> option can be used to authenticate the client and select the "
                    "RESP protocol version at the same time");
        return;
    }
    if (name_at) client_set_label(&c->caller->name, c->argv[name_at]);
    c->resp = c->caller->resp = (int)resp;
    if (c->caller->listener) topics_note_new_resp(c->caller->listener);
    reply_greeting(c);
}
COMMAND(hello, .name = "hello", .handler = cmd_hello, .admit = admit_resp_change, .arity = -1,
        .span = SPAN_CALLER, .flags = OPENING_FLAGS | CMD_CHANGES_USER, .acl = ACL_CONNECTION,
        .is_secret = secret_in_hello,
        .docs = {"connection", "6.0.0", "O(1)",
                 "[protover:int [AUTH username password] [SETNAME clientname]]",
                 "Choose the protocol version, log in, and learn about the server."});
