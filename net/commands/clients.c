/* The CLIENT subcommands that look at connections. */
#include <inttypes.h>

#include "core/base/clock.h"
#include "net/connection/connection.h"
#include "net/connection/peers.h"
#include "net/replication/upstream.h"
#include "store/access/roster.h"
#include "store/blocking/waiter.h"
#include "store/commands/connection/client.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/pubsub/listener.h"

struct connections {
    struct connection **items;
    size_t count;
};

static int by_id(const void *a, const void *b) {
    uint64_t first = (*(struct connection *const *)a)->caller.id,
             second = (*(struct connection *const *)b)->caller.id;
    return (first > second) - (first < second);
}

/* The link to a primary has a thread of its own, and no connection. So one is made up for these commands. */
struct stand_in {
    struct connection connection;
    union address self;
};

static bool is_stand_in(const struct connection *connection) { return connection->caller.replays; }

static struct connection *stand_in_for_upstream(struct call *c) {
    struct upstream_connection link;
    if (!upstream_connection(&link)) return NULL;
    struct stand_in *stand_in = call_scratch(c, sizeof *stand_in);
    *stand_in = (struct stand_in){{.socket.fd = link.fd,
                                   .worker = workers,
                                   .active_at_us = link.heard_at_us,
                                   .bytes_in = (uint64_t)link.bytes_in,
                                   .caller = {.id = link.id, .resp = 2, .replays = true},
                                   .peer = link.peer,
                                   .opened_at_us = link.opened_at_us},
                                  link.self};
    return &stand_in->connection;
}

static union address own_end(const struct connection *connection) {
    return is_stand_in(connection) ? CONTAINER_OF(connection, struct stand_in, connection)->self
                                   : address_of_self(connection->socket.fd);
}

/* In an alone step. The oldest comes first. */
static struct connections all_connections(struct call *c) {
    size_t most = 1;
    for (int i = 0; i < worker_count; i++) most += (size_t)atomic_load(&workers[i].connection_count);
    struct connections all = {call_scratch(c, most * sizeof(void *)), 0};
    for (int i = 0; i < worker_count; i++) {
        LINK_EACH (link, &workers[i].connections) {
            struct connection *connection = CONTAINER_OF(link, struct connection, member);
            if (!connection->dropped && !connection->socket.closing) all.items[all.count++] = connection;
        }
    }
    all.items[all.count] = stand_in_for_upstream(c);
    all.count += all.items[all.count] != NULL;
    qsort(all.items, all.count, sizeof(void *), by_id);
    return all;
}

static struct connection *find_by_id(struct connections all, int64_t id) {
    struct connection wanted = {.caller.id = (uint64_t)id}, *key = &wanted;
    struct connection **found = bsearch(&key, all.items, all.count, sizeof(void *), by_id);
    return found ? *found : NULL;
}

static void print_flags(struct buf *out, const struct connection *connection) {
    const struct caller *caller = &connection->caller;
    size_t start = out->len;
    if (caller->monitors) buf_append(out, STR("O"));
    if (caller->is_replica) buf_append(out, STR("S"));
    if (is_stand_in(connection)) buf_append(out, STR("M"));
    if (caller_is_subscribed(caller)) buf_append(out, STR("P"));
    if (caller->transaction.open) buf_append(out, STR("x"));
    if (caller->waiter || caller->asleep) buf_append(out, STR("b"));
    if (caller_tracking(caller)) buf_append(out, STR("t"));
    if (caller_tracking(caller) && caller->listener->redirect_broken) buf_append(out, STR("R"));
    if (caller_tracking(caller) & TRACK_BCAST) buf_append(out, STR("B"));
    if (caller->quitting) buf_append(out, STR("c"));
    if (connection->peer.any.sa_family == AF_UNIX) buf_append(out, STR("U"));
    if (caller->reads_replicas) buf_append(out, STR("r"));
    if (caller->no_evict) buf_append(out, STR("e"));
    if (caller->no_touch) buf_append(out, STR("T"));
    if (out->len == start) buf_append(out, STR("N"));
}

static void describe(struct buf *out, const struct connection *connection) {
    const struct caller *caller = &connection->caller;
    const struct transaction *transaction = &caller->transaction;
    const struct input *input = &connection->input;
    union address self = own_end(connection);
    size_t unsent = connection_unsent(connection);
    struct str user = caller->user ? caller->user->name : STR("(superuser)");

    buf_printf(out, "id=%" PRIu64 " addr=", caller->id);
    address_print(out, &connection->peer);
    buf_printf(out, " laddr=");
    address_print(out, &self);
    buf_printf(out, " fd=%d name=%.*s age=%" PRId64 " idle=%" PRId64 " flags=", connection->socket.fd,
               STR_FMT(buf_str(&caller->name)), clock_seconds_since(connection->opened_at_us),
               clock_seconds_since(connection->active_at_us));
    print_flags(out, connection);
    buf_printf(out, " db=%d sub=%" PRId64 " psub=%" PRId64 " ssub=%" PRId64, caller->db_index,
               caller_subscriptions(caller, TOPIC_CHANNEL), caller_subscriptions(caller, TOPIC_PATTERN),
               caller_subscriptions(caller, TOPIC_SHARD_CHANNEL));
    buf_printf(out, " multi=%" PRId64 " watch=%zu",
               transaction->open ? (int64_t)transaction->queue.count : -1, transaction->watch_count);
    buf_printf(
        out, " qbuf=%zu qbuf-free=%zu argv-mem=0 multi-mem=%zu rbs=%zu rbp=%zu obl=%zu oll=%zu omem=%zu",
        input_unread(input).len, input->capacity - input->end, transaction->bytes, caller->replies.capacity,
        caller->replies.len, caller->replies.len, caller->replies.splices.count, unsent);
    size_t copied =
        caller->replies.len +
        (connection->outgoing.left ? connection->outgoing.output.len - connection->outgoing.at : 0);
    buf_printf(out, " omem-shared=%zu omem-unshared=%zu", unsent - copied, copied);
    buf_printf(out, " tot-mem=%zu events=%s cmd=%s user=%.*s redir=%" PRId64 " resp=%d",
               sizeof *connection + connection_held_bytes(connection), connection->outgoing.left ? "rw" : "r",
               caller->last_command ? caller->last_command->name : "NULL", STR_FMT(user),
               caller_redirect(caller), caller->resp);
    buf_printf(out, " lib-name=%.*s lib-ver=%.*s io-thread=%d", STR_FMT(buf_str(&caller->library_name)),
               STR_FMT(buf_str(&caller->library_version)), connection->worker->index);
    buf_printf(out, " tot-net-in=%" PRIu64 " tot-net-out=%" PRIu64 " tot-cmds=%" PRIu64, connection->bytes_in,
               connection->bytes_out, caller->commands_sent);
    buf_printf(out,
               " read-events=%" PRIu64 " avg-pipeline-len-sum=%" PRIu64 " avg-pipeline-len-cnt=%" PRIu64 "\n",
               connection->reads, connection->requests, connection->pipelines);
}

void peer_describe(const struct caller *caller, struct buf *out) { describe(out, connection_of(caller)); }

static void reply_descriptions(struct call *c, struct connections chosen) {
    struct buf text = {0};
    for (size_t i = 0; i < chosen.count; i++) describe(&text, chosen.items[i]);
    reply_verbatim(c, buf_str(&text));
    buf_free(&text);
}

static void cmd_client_info(struct call *c) {
    struct connection *own = connection_of(c->caller);
    reply_descriptions(c, (struct connections){&own, 1});
}
COMMAND(client_info, .name = "client|info", .handler = cmd_client_info, .arity = 2, .span = SPAN_CALLER,
        .flags = CLIENT_FLAGS | CMD_AFTER_EARLIER, .acl = ACL_CONNECTION, .tips = "nondeterministic_output",
        .docs = {"connection", "6.2.0", "O(1)", "", "Describe this connection."});

enum client_type { TYPE_ANY, TYPE_NORMAL, TYPE_REPLICA, TYPE_PUBSUB, TYPE_MASTER };

static bool arg_client_type(struct call *c, int index, enum client_type *type) {
    struct str name = c->argv[index];
    *type = STR_IS(name, "normal")                             ? TYPE_NORMAL
            : STR_IS(name, "replica") || STR_IS(name, "slave") ? TYPE_REPLICA
            : STR_IS(name, "pubsub")                           ? TYPE_PUBSUB
            : STR_IS(name, "master")                           ? TYPE_MASTER
                                                               : TYPE_ANY;
    if (*type == TYPE_ANY) reply_errorf(c, "ERR Unknown client type '%.*s'", STR_FMT(name));
    return *type != TYPE_ANY;
}

static enum client_type type_of(const struct connection *connection) {
    if (is_stand_in(connection)) return TYPE_MASTER;
    if (connection->caller.is_replica) return TYPE_REPLICA;
    return caller_is_subscribed(&connection->caller) ? TYPE_PUBSUB : TYPE_NORMAL;
}

struct filter {
    int64_t id, older_than_s;
    enum client_type type;
    const struct str *address, *local_address;
    const struct caller *spared;
    const struct user *user;
};

static bool address_is(const union address *address, struct str text) {
    struct buf printed = {0};
    address_print(&printed, address);
    bool same = str_equal(buf_str(&printed), text);
    buf_free(&printed);
    return same;
}

static bool passes(const struct filter *filter, const struct connection *connection) {
    if (&connection->caller == filter->spared) return false;
    if (filter->user && connection->caller.user != filter->user) return false;
    if (filter->id && connection->caller.id != (uint64_t)filter->id) return false;
    if (filter->type != TYPE_ANY && filter->type != type_of(connection)) return false;
    if (filter->older_than_s && clock_seconds_since(connection->opened_at_us) < filter->older_than_s)
        return false;
    if (filter->address && !address_is(&connection->peer, *filter->address)) return false;
    if (!filter->local_address) return true;
    union address self = own_end(connection);
    return address_is(&self, *filter->local_address);
}

static struct connections filtered_connections(struct call *c, const struct filter *filter) {
    struct connections all = all_connections(c), kept = {all.items, 0};
    for (size_t i = 0; i < all.count; i++)
        if (passes(filter, all.items[i])) kept.items[kept.count++] = all.items[i];
    return kept;
}

static void list_by_id(struct call *c) {
    struct connections all = all_connections(c),
                       chosen = {call_scratch(c, (size_t)c->argc * sizeof(void *)), 0};
    for (int i = 3; i < c->argc; i++) {
        int64_t id;
        if (!arg_int64_in(c, i, INT64_MIN, INT64_MAX, "ERR Invalid client ID", &id)) return;
        chosen.items[chosen.count] = find_by_id(all, id);
        chosen.count += chosen.items[chosen.count] != NULL;
    }
    reply_descriptions(c, chosen);
}

static void cmd_client_list(struct call *c) {
    struct filter filter = {0};
    if (c->argc > 3 && STR_IS(c->argv[2], "ID"))
        list_by_id(c);
    else if (c->argc != 2 && (c->argc != 4 || !STR_IS(c->argv[2], "TYPE")))
        reply_error(c, ERR_SYNTAX);
    else if (c->argc == 2 || arg_client_type(c, 3, &filter.type))
        reply_descriptions(c, filtered_connections(c, &filter));
}
COMMAND(client_list, .name = "client|list", .handler = cmd_client_list, .arity = -2, .span = SPAN_ALONE,
        .flags = CLIENT_FLAGS | CMD_ADMIN, .acl = ACL_CONNECTION, .tips = "nondeterministic_output",
        .docs = {"connection", "2.4.0", "O(N) in the connections",
                 "[TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [ID client-id:int...]", "Describe connections."});

static bool parse_kill_filter(struct call *c, int index, struct filter *filter) {
    struct str word = index + 1 < c->argc ? c->argv[index] : STR("");
    const struct str *value = &c->argv[index + 1];
    if (STR_IS(word, "ID"))
        return arg_int64_in(c, index + 1, 1, INT64_MAX, "ERR client-id should be greater than 0",
                            &filter->id);
    if (STR_IS(word, "TYPE")) return arg_client_type(c, index + 1, &filter->type);
    if (STR_IS(word, "MAXAGE"))
        return arg_int64_in(c, index + 1, INT64_MIN, INT64_MAX,
                            "ERR maxage is not an integer or out of range", &filter->older_than_s) &&
               arg_int64_in(c, index + 1, 1, INT64_MAX, "ERR maxage should be greater than 0",
                            &filter->older_than_s);
    if (STR_IS(word, "ADDR")) {
        filter->address = value;
    } else if (STR_IS(word, "LADDR")) {
        filter->local_address = value;
    } else if (STR_IS(word, "USER")) {
        filter->user = roster_find(&users, *value);
        if (!filter->user) reply_errorf(c, "ERR No such user '%.*s'", STR_FMT(*value));
    } else if (STR_IS(word, "SKIPME") && (STR_IS(*value, "YES") || STR_IS(*value, "NO"))) {
        filter->spared = STR_IS(*value, "YES") ? c->caller : NULL;
    } else {
        reply_error(c, ERR_SYNTAX);
    }
    return !c->failed;
}

static void cmd_client_kill(struct call *c) {
    bool address_only = c->argc == 3;
    struct filter filter = {.address = address_only ? &c->argv[2] : NULL,
                            .spared = address_only ? NULL : c->caller};
    for (int i = 2; !address_only && i < c->argc; i += 2)
        if (!parse_kill_filter(c, i, &filter)) return;

    struct connections chosen = filtered_connections(c, &filter);
    for (size_t i = 0; i < chosen.count; i++) {
        if (&chosen.items[i]->caller == c->caller)
            c->caller->quitting = true;
        else if (is_stand_in(chosen.items[i]))
            upstream_cut();
        else
            connection_drop(chosen.items[i]);
    }
    if (!address_only)
        reply_int(c, (int64_t)chosen.count);
    else
        chosen.count ? reply_ok(c) : reply_error(c, "ERR No such client");
}
COMMAND(
    client_kill, .name = "client|kill", .handler = cmd_client_kill, .arity = -3, .span = SPAN_ALONE,
    .flags = CLIENT_FLAGS | CMD_ADMIN, .acl = ACL_CONNECTION,
    .docs = {
        "connection", "2.4.0", "O(N) in the connections",
        "<address|(<ID client-id:int|TYPE <NORMAL|MASTER|REPLICA|PUBSUB>|USER username|ADDR address|LADDR "
        "local-address|SKIPME <YES|NO>|MAXAGE seconds:int>)...>",
        "Close the connections that match."});

static void cmd_client_unblock(struct call *c) {
    if (c->argc > 4) {
        reply_subcommand_error(c);
        return;
    }
    bool as_error = c->argc == 4 && STR_IS(c->argv[3], "ERROR");
    if (c->argc == 4 && !as_error && !STR_IS(c->argv[3], "TIMEOUT")) {
        reply_error(c, "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
        return;
    }
    int64_t id;
    if (!arg_int64(c, 2, &id)) return;
    struct connection *target = find_by_id(all_connections(c), id);
    const char *error = as_error ? "UNBLOCKED client unblocked via CLIENT UNBLOCK" : NULL;
    struct caller *caller = target ? &target->caller : NULL;
    reply_int(c, caller && (caller->waiter ? waiter_give_up(c, caller->waiter, error)
                                           : desk_cut_wait_short(caller, error)));
}
COMMAND(client_unblock, .name = "client|unblock", .handler = cmd_client_unblock, .arity = -3,
        .span = SPAN_ALONE, .flags = CLIENT_FLAGS | CMD_ADMIN, .acl = ACL_CONNECTION,
        .docs = {"connection", "5.0.0", "O(N) in the connections", "client-id:int [TIMEOUT|ERROR]",
                 "End another connection's blocking command."});
