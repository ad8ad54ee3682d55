/* The CLUSTER subcommands that describe nodes and slots. */
#include <arpa/inet.h>
#include <stdio.h>

#include "core/config/info.h"
#include "net/cluster/announce.h"
#include "net/cluster/bus.h"
#include "net/cluster/commands.h"
#include "net/cluster/lease.h"
#include "net/connection/connection.h"
#include "net/replication/replication.h"
#include "store/cluster/trim.h"

static const struct layout *layout(void) { return &directory.view->layout; }
static const struct group *group_of(const struct member *member) {
    return &layout()->groups.items[member->group];
}
static bool is_primary(const struct member *member) {
    return id_equal(member->id, group_of(member)->primary);
}
static bool is_self(const struct member *member) { return id_equal(member->id, directory.self); }

static bool has_failed(const struct member *member) {
    return is_primary(member) ? !view_has_primary(directory.view, member->group)
                              : !view_report(directory.view, member->id);
}

/* A node on its own that listens everywhere gives the address at which this client has reached it. */
static struct node_address address_for(const struct call *c, const struct member *member) {
    struct node_address address = member->address;
    if (*address.ip) return address;
    union address own = {0};
    if (!c->scripted && c->caller->hooks->print_address)
        own = address_of_self(connection_of(c->caller)->socket.fd);
    if (own.any.sa_family == AF_INET6)
        inet_ntop(AF_INET6, &own.v6.sin6_addr, address.ip, sizeof address.ip);
    else if (own.any.sa_family == AF_INET)
        inet_ntop(AF_INET, &own.v4.sin_addr, address.ip, sizeof address.ip);
    else
        snprintf(address.ip, sizeof address.ip, "127.0.0.1");
    return address;
}

static void reply_text_field(struct call *c, const char *name, const char *text) {
    reply_bulk(c, str_of(name));
    text ? reply_bulk(c, str_of(text)) : reply_null(c);
}

static void reply_int_field(struct call *c, const char *name, int64_t value) {
    reply_bulk(c, str_of(name));
    reply_int(c, value);
}

static void reply_server_of_slots(struct call *c, const struct member *member) {
    struct node_address address = address_for(c, member);
    const char *endpoint = announce_endpoint(&address);
    bool adds_ip = endpoint != address.ip, adds_hostname = *address.hostname && endpoint != address.hostname;
    reply_array(c, 4);
    endpoint ? reply_bulk(c, str_of(endpoint)) : reply_null(c);
    reply_int(c, announce_port_for(&address, c->caller));
    reply_bulk(c, str_of(member->id.text));
    reply_map(c, (size_t)adds_ip + adds_hostname);
    if (adds_ip) reply_text_field(c, "ip", address.ip);
    if (adds_hostname) reply_text_field(c, "hostname", address.hostname);
}

static void reply_run_of_slots(struct call *c, int first, int last) {
    int group = layout()->owners[first];
    size_t mark = reply_mark(c), count = 3;
    reply_int(c, first);
    reply_int(c, last);
    reply_server_of_slots(c, layout_member(layout(), layout()->groups.items[group].primary));
    VEC_EACH (member, &layout()->members) {
        if (member->group != group || is_primary(member) || member->behind || has_failed(member)) continue;
        reply_server_of_slots(c, member);
        count++;
    }
    reply_array_at(c, mark, count);
}

static void cmd_slots(struct call *c) {
    const int16_t *owners = layout()->owners;
    size_t mark = reply_mark(c), count = 0;
    for (int first = 0, end = 1; end <= SLOT_COUNT; end++) {
        if (end < SLOT_COUNT && owners[end] == owners[first]) continue;
        if (owners[first] != GROUP_NONE) reply_run_of_slots(c, first, end - 1);
        count += owners[first] != GROUP_NONE;
        first = end;
    }
    reply_array_at(c, mark, count);
}
CLUSTER_COMMAND(slots, "slots", .arity = 2, .span = SPAN_CALLER, .flags = CLUSTER_ASKS,
                .tips = CLUSTER_VARIES,
                .docs = {"cluster", "3.0.0", "O(N) in the slots", "",
                         "List each run of slots with the nodes that serve it."});

static void reply_node_of_shard(struct call *c, const struct member *member) {
    struct node_address address = address_for(c, member);
    reply_map(c, 6 + (size_t)(address.port != 0) + (address.tls_port != 0) + (*address.hostname != '\0'));
    reply_text_field(c, "id", member->id.text);
    if (address.port) reply_int_field(c, "port", address.port);
    if (address.tls_port) reply_int_field(c, "tls-port", address.tls_port);
    reply_text_field(c, "ip", address.ip);
    reply_text_field(c, "endpoint", announce_endpoint(&address) ?: "");
    if (*address.hostname) reply_text_field(c, "hostname", address.hostname);
    reply_text_field(c, "role", is_primary(member) ? "master" : "replica");
    reply_int_field(c, "replication-offset", is_self(member) ? replication_status().offset : 0);
    reply_text_field(c, "health", has_failed(member) ? "fail" : member->behind ? "loading" : "online");
}

static void reply_shard(struct call *c, int group) {
    struct slot_set slots = layout_slots(layout(), group);
    reply_map(c, 2);
    reply_bulk(c, STR("slots"));
    size_t mark = reply_mark(c), count = 0;
    for (int first = 0, last; slots_next_run(&slots, &first, &last); first = last + 1, count += 2) {
        reply_int(c, first);
        reply_int(c, last);
    }
    reply_array_at(c, mark, count);

    reply_bulk(c, STR("nodes"));
    mark = reply_mark(c);
    count = 1;
    reply_node_of_shard(c, layout_member(layout(), layout()->groups.items[group].primary));
    VEC_EACH (member, &layout()->members) {
        if (member->group != group || is_primary(member)) continue;
        reply_node_of_shard(c, member);
        count++;
    }
    reply_array_at(c, mark, count);
}

static void cmd_shards(struct call *c) {
    reply_array(c, layout()->groups.count);
    for (int group = 0; group < (int)layout()->groups.count; group++) reply_shard(c, group);
}
CLUSTER_COMMAND(shards, "shards", .arity = 2, .span = SPAN_CALLER, .flags = CLUSTER_ASKS,
                .tips = CLUSTER_VARIES,
                .docs = {"cluster", "7.0.0", "O(N) in the slots, for each group", "",
                         "List each group of a primary and its replicas, with its slots."});

/* The bus uses the clients' port, and has no pings to date. */
static void print_node(const struct call *c, const struct member *member, struct buf *out) {
    struct node_address address = address_for(c, member);
    bool failed = has_failed(member) && !is_self(member);
    buf_printf(out, "%s %s:%d@%d%s%s %s%s%s %s 0 0 %ld %s", member->id.text, address.ip,
               announce_port_for(&address, c->caller), announce_port(&address), *address.hostname ? "," : "",
               address.hostname, is_self(member) ? "myself," : "", is_primary(member) ? "master" : "slave",
               failed ? ",fail" : "", is_primary(member) ? "-" : group_of(member)->primary.text,
               group_of(member)->term, failed ? "disconnected" : "connected");
    if (!is_primary(member)) return;
    struct slot_set slots = layout_slots(layout(), member->group);
    if (slot_set_count(&slots)) buf_printf(out, " ");
    slots_print(out, &slots);
}

static void cmd_nodes(struct call *c) {
    struct buf text = {0};
    VEC_EACH (member, &layout()->members) {
        print_node(c, member, &text);
        buf_printf(&text, "\n");
    }
    reply_verbatim(c, buf_str(&text));
    buf_free(&text);
}
CLUSTER_COMMAND(nodes, "nodes", .arity = 2, .span = SPAN_CALLER, .flags = CLUSTER_ASKS,
                .tips = CLUSTER_VARIES,
                .docs = {"cluster", "3.0.0", "O(N) in the slots, for each group", "",
                         "Describe every member, one a line."});

static const struct member *arg_member(struct call *c, int index) {
    VEC_EACH (member, &layout()->members)
        if (str_equal(c->argv[index], str_of(member->id.text))) return member;
    reply_errorf(c, "ERR Unknown node %.*s", STR_FMT(str_head(c->argv[index], ERR_QUOTE_MAX)));
    return NULL;
}

static void cmd_replicas(struct call *c) {
    const struct member *primary = arg_member(c, 2);
    if (!primary) return;
    if (!is_primary(primary)) return reply_error(c, "ERR The specified node is not a master");
    size_t mark = reply_mark(c), count = 0;
    VEC_EACH (member, &layout()->members) {
        if (member->group != primary->group || member == primary) continue;
        struct buf line = {0};
        print_node(c, member, &line);
        reply_bulk(c, buf_str(&line));
        buf_free(&line);
        count++;
    }
    reply_array_at(c, mark, count);
}
CLUSTER_COMMAND(replicas, "replicas", .arity = 3, .span = SPAN_CALLER, .flags = CMD_ADMIN | CLUSTER_ASKS,
                .tips = CLUSTER_VARIES,
                .docs = {"cluster", "5.0.0", "O(N) in the members", "node-id",
                         "Describe a primary's replicas."});

static void cmd_slaves(struct call *c) { cmd_replicas(c); }
CLUSTER_COMMAND(slaves, "slaves", .arity = 3, .span = SPAN_CALLER, .flags = CMD_ADMIN | CLUSTER_ASKS,
                .tips = CLUSTER_VARIES,
                .docs = {"cluster", "3.0.0", "O(N) in the members", "node-id",
                         "Describe a primary's replicas.", "5.0.0", "`CLUSTER REPLICAS`"});

static void cmd_count_failure_reports(struct call *c) {
    const struct member *member = arg_member(c, 2);
    if (member) reply_int(c, has_failed(member));
}
CLUSTER_COMMAND(count_failure_reports, "count-failure-reports", .arity = 3, .span = SPAN_CALLER,
                .flags = CMD_ADMIN | CLUSTER_ASKS, .tips = CLUSTER_VARIES,
                .docs = {"cluster", "3.0.0", "O(N) in the members", "node-id",
                         "Give 1 if etcd counts a node as dead, otherwise 0."});

static void cmd_info(struct call *c) {
    int assigned = 0, failed = 0, size = 0;
    for (int group = 0; group < (int)layout()->groups.count; group++) {
        struct slot_set slots = layout_slots(layout(), group);
        int count = slot_set_count(&slots);
        assigned += count;
        failed += view_has_primary(directory.view, group) ? 0 : count;
        size += count > 0;
    }
    struct bus_counts bus = bus_counts();
    struct buf text = {0};
    info_text(&text, "cluster_state", "%s", assigned > failed ? "ok" : "fail");
    info_int(&text, "cluster_slots_assigned", assigned);
    info_int(&text, "cluster_slots_ok", assigned - failed);
    info_int(&text, "cluster_slots_pfail", 0);
    info_int(&text, "cluster_slots_fail", failed);
    info_int(&text, "cluster_known_nodes", (int64_t)layout()->members.count);
    info_int(&text, "cluster_size", size);
    info_int(&text, "cluster_current_epoch", layout()->version);
    info_int(&text, "cluster_my_epoch", group_of(directory_self())->term);
    info_int(&text, "cluster_stats_messages_sent", bus.sent);
    info_int(&text, "cluster_stats_messages_received", bus.received);
    info_int(&text, "cluster_stats_messages_dropped", bus.dropped);
    info_int(&text, "cluster_slot_migration_active_tasks",
             layout_move_of(layout(), directory_self()->group) != NULL);
    info_int(&text, "cluster_slot_migration_active_trim_running", !trim_is_done());
    info_text(&text, "cluster_etcd", "%s",
              !directory.uses_etcd     ? "none"
              : lease_now().is_current ? "up"
                                       : "down");
    info_int(&text, "cluster_accepts_writes", routes.standing == STANDING_PRIMARY && routes_allow_writes());
    reply_verbatim(c, buf_str(&text));
    buf_free(&text);
}
CLUSTER_COMMAND(info, "info", .arity = 2, .span = SPAN_CALLER, .flags = CLUSTER_ASKS, .tips = CLUSTER_VARIES,
                .docs = {"cluster", "3.0.0", "O(N) in the slots, for each group", "",
                         "Sum up the cluster's state, as this node sees it."});

static void cmd_myid(struct call *c) { reply_bulk(c, str_of(directory.self.text)); }
CLUSTER_COMMAND(myid, "myid", .arity = 2, .span = SPAN_CALLER, .flags = CLUSTER_ASKS,
                .docs = {"cluster", "3.0.0", "O(1)", "", "Give this node's id."});

static void cmd_myshardid(struct call *c) { reply_bulk(c, str_of(group_of(directory_self())->id.text)); }
CLUSTER_COMMAND(myshardid, "myshardid", .arity = 2, .span = SPAN_CALLER, .flags = CLUSTER_ASKS,
                .tips = CLUSTER_VARIES,
                .docs = {"cluster", "7.2.0", "O(1)", "", "Give the id of this node's group."});

static void cmd_links(struct call *c) { reply_array(c, 0); }
CLUSTER_COMMAND(links, "links", .arity = 2, .span = SPAN_CALLER, .flags = CLUSTER_ASKS,
                .tips = CLUSTER_VARIES,
                .docs = {"cluster", "7.0.0", "O(1)", "",
                         "List this node's gossip links, of which Gyre has none."});
