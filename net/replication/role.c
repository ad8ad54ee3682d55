#include "net/replication/role.h"

#include "core/order/gate.h"
#include "net/replication/failover.h"
#include "net/replication/replicas.h"
#include "net/replication/upstream.h"
#include "store/engine/desk.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/history/history.h"
#include "store/keyspace/chores.h"
#include "store/keyspace/custody.h"
#include "store/persist/log_writer.h"

bool replication_is_managed;

AT_START(watch_log) { log_error_changed = upstream_note_log_error; }

bool replication_is_host(struct str text) {
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] <= ' ' || text.ptr[i] > '~' || strchr(",=\"'", text.ptr[i])) return false;
    return text.len && text.len <= HOST_LEN_MAX;
}

/* The text is "host port", or "no one"; the number is the port. */
static bool parse_replicaof(struct str given, struct setting_value *value, struct buf *why) {
    const char *space = memchr(given.ptr, ' ', given.len);
    struct str host = {given.ptr, space ? (size_t)(space - given.ptr) : 0};
    if (!given.len || STR_IS(given, "no one")) return true;
    if (replication_is_host(host) &&
        parse_int64((struct str){space + 1, given.len - host.len - 1}, &value->number) &&
        value->number >= 0 && value->number <= UINT16_MAX)
        buf_append(&value->text, given);
    else
        buf_printf(why, "it takes a host and a port, or `no one`");
    return !why->len;
}
SETTING(replicaof, .name = "replicaof", .alias = "slaveof", .type = SETTING_WORDS, .initial = "",
        .flags = SETTING_OMITTED_IF_EMPTY, .parse = parse_replicaof,
        .doc = "The host and port of the primary to follow. REPLICAOF changes it.");

static bool apply_rules(struct buf *why);
SETTING(replica_read_only, .name = "replica-read-only", .alias = "slave-read-only", .type = SETTING_BOOL,
        .initial = "yes", .flags = SETTING_LIVE, .apply = apply_rules,
        .doc = "Whether a replica refuses its own clients' writes. Those that it takes go no further.");

static atomic_bool serves_stale_data, link_is_down, data_has_diverged;
static void note_stale_setting(void);
SETTING(replica_serve_stale_data, .name = "replica-serve-stale-data", .alias = "slave-serve-stale-data",
        .type = SETTING_BOOL, .initial = "yes", .flags = SETTING_LIVE, .stored = note_stale_setting,
        .apply = apply_rules,
        .doc = "Whether a replica answers reads while its link to the primary is down.");

static void note_stale_setting(void) { serves_stale_data = setting_replica_serve_stale_data.number; }

static void enforce_staleness(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    rule_enforce(RULE_STALE, data_has_diverged || (link_is_down && !serves_stale_data));
    pthread_mutex_unlock(&lock);
}

void role_note_link(enum link_state link, bool has_diverged) {
    link_is_down = link != LINK_NONE && link != LINK_UP;
    data_has_diverged = has_diverged;
    enforce_staleness();
}

static bool apply_rules(struct buf *why) {
    (void)why;
    rule_enforce(RULE_READ_ONLY, custody.is_replica && setting_replica_read_only.number);
    enforce_staleness();
    return true;
}

ADMISSION_RULE(RULE_READ_ONLY) {
    /* A failover that is under way may yet be called off, so writes wait for its end. */
    if (!(flags & CMD_WRITE) || rules_now() & 1U << RULE_HANDOVER) return RULING_ALLOW;
    buf_printf(why, "READONLY You can't write against a read only replica.");
    return RULING_REFUSE;
}

ADMISSION_RULE(RULE_STALE) {
    if (flags & CMD_STALE) return RULING_ALLOW;
    buf_printf(
        why,
        data_has_diverged
            ? "MASTERDOWN Replication has halted, because a write from the primary failed here. See the log."
            : "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.");
    return RULING_REFUSE;
}

void role_change(const char *host, int port) {
    struct buf text = {0}, why = {0};
    if (host && !replication_is_managed) buf_printf(&text, "%s %d", host, port);
    setting_set(&setting_replicaof, buf_str(&text), &why);
    buf_free(&text);
    buf_free(&why);
    custody.is_replica = host != NULL;
    history_note_role();
    apply_rules(NULL);
    replicas_note_role();
    chores_reschedule_all();
    desks_wake_sleepers();
}

static void follow_at_start(void *unused) {
    (void)unused;
    char host[HOST_LEN_MAX + 1] = "";
    memcpy(host, setting_replicaof.text.ptr, strcspn(setting_replicaof.text.ptr, " "));
    replication_follow(host, (int)setting_replicaof.number);
}

void replication_start(void) {
    replicas_init();
    if (!setting_replicaof.text.len) return;
    rule_enforce(RULE_LOADING, true); /* The link waits for the position that the files hold. */
    gate_run_and_wait(follow_at_start, NULL);
}

struct replication_status replication_status(void) {
    struct upstream_status upstream = upstream_status();
    struct history_status history = history_status();
    struct replication_status status = {.link = upstream.link,
                                        .port = upstream.port,
                                        .has_history = history.is_kept,
                                        .offset = history.now.offset,
                                        .previous_end = history.previous_end};
    memcpy(status.host, upstream.host, sizeof status.host);
    memcpy(status.id, history.now.id, sizeof status.id);
    memcpy(status.previous_id, history.previous_id, sizeof status.previous_id);
    return status;
}

/* Its writes would be in no history, so the data would not be at the position that it claims. */
static bool is_in_writing_transaction(const struct call *c) {
    for (const struct bundle *bundle = c->lane->batch->bundles; c->nested && bundle; bundle = bundle->next)
        for (size_t i = 0; i < bundle->child_count; i++)
            if (bundle->children[i].command->flags & (CMD_WRITE | CMD_MAY_WRITE)) return true;
    return false;
}

static void cmd_replicaof(struct call *c) {
    if (replication_is_managed) return reply_error(c, "ERR REPLICAOF not allowed in cluster mode.");
    if (failover_is_under_way()) return reply_error(c, "ERR REPLICAOF not allowed while failing over.");
    if (STR_IS(c->argv[1], "NO") && STR_IS(c->argv[2], "ONE")) {
        replication_lead();
        return reply_ok(c);
    }
    int64_t port;
    if (!arg_int64_in(c, 2, 0, UINT16_MAX, "ERR Invalid master port", &port)) return;
    if (!replication_is_host(c->argv[1])) return reply_error(c, "ERR Invalid master host");
    char host[HOST_LEN_MAX + 1] = "";
    memcpy(host, c->argv[1].ptr, c->argv[1].len);
    if (replication_follows(host, (int)port))
        return reply_status(c, "OK Already connected to specified master");
    if (!custody.is_replica && is_in_writing_transaction(c)) history_forget();
    replication_follow(host, (int)port);
    reply_ok(c);
}
#define REPLICAOF_COMMAND(id, ...)                                                                           \
    COMMAND(id, .name = #id, .handler = cmd_replicaof, .arity = 3, .span = SPAN_ALONE,                       \
            .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE | CMD_NO_ASYNC_LOADING, .docs = {__VA_ARGS__})
REPLICAOF_COMMAND(replicaof, "server", "5.0.0", "O(1)", "<(host port:int)|(NO ONE)>",
                  "Follow another server, or with NO ONE become a primary.");
REPLICAOF_COMMAND(slaveof, "server", "1.0.0", "O(1)", "<(host port:int)|(NO ONE)>",
                  "The earlier name of REPLICAOF.", "5.0.0", "`REPLICAOF`");
