/* CLUSTER itself, the subcommands that act, and a connection's cluster state. */
#include "net/cluster/commands.h"

#include "net/cluster/bus.h"
#include "net/cluster/node.h"
#include "store/pubsub/topic.h"

COMMAND(cluster, .name = "cluster", .arity = -2, .span = SPAN_CALLER,
        .docs = {"cluster", "3.0.0", "Depends on the subcommand", "", "Ask about the cluster."});

static void cmd_help(struct call *c) { command_help(c); }
CLUSTER_COMMAND(help, "help", .arity = 2, .span = SPAN_CALLER, .flags = CLUSTER_ASKS,
                .docs = {"cluster", "5.0.0", "O(1)", "", "List these subcommands."});

static void cmd_failover(struct call *c) {
    if (c->argc > 3) return reply_subcommand_error(c);
    bool forced = c->argc == 3;
    if (forced && !STR_IS(c->argv[2], "FORCE") && !STR_IS(c->argv[2], "TAKEOVER"))
        return reply_error(c, ERR_SYNTAX);
    if (routes.standing == STANDING_PRIMARY || routes.own_group == GROUP_NONE)
        return reply_error(c, "ERR You should send CLUSTER FAILOVER to a replica");
    if (!forced && !view_has_primary(directory.view, routes.own_group))
        return reply_error(c, "ERR Master is down or failed, please use CLUSTER FAILOVER FORCE");
    office_seek(forced);
    reply_ok(c);
}
CLUSTER_COMMAND(
    failover, "failover", .arity = -2, .span = SPAN_CALLER, .flags = CLUSTER_CHANGES,
    .docs = {
        "cluster", "3.0.0", "O(1)", "[FORCE|TAKEOVER]",
        "Have this replica take over from its primary. With either option, also from one that is dead."});

static void cmd_deliver(struct call *c) {
    if (c->argc > 5 || (c->argc == 5 && !STR_IS(c->argv[4], "SHARD"))) return reply_error(c, ERR_SYNTAX);
    bus_count_received();
    reply_int(c, (int64_t)topic_publish(c, c->argc == 5 ? TOPIC_SHARD_CHANNEL : TOPIC_CHANNEL, c->argv[2],
                                        c->argv[3]));
}
CLUSTER_COMMAND(deliver, "deliver", .arity = -4, .channels = CHANNEL_FIRST,
                .flags = CMD_ADMIN | CMD_NOSCRIPT | CLUSTER_ASKS,
                .docs = {"cluster", "8.8.0", "As for PUBLISH", "channel message [SHARD]",
                         "Publish on this node alone. Nodes pass messages on with it."});

static void cmd_saveconfig(struct call *c) {
    int error = dossier_save();
    error ? reply_errorf(c, "ERR error saving the cluster node config: %s", strerrordesc_np(error))
          : reply_ok(c);
}
CLUSTER_COMMAND(saveconfig, "saveconfig", .arity = 2, .span = SPAN_CALLER, .flags = CLUSTER_CHANGES,
                .docs = {"cluster", "3.0.0", "O(N) in the nodes", "",
                         "Write this node's cluster-config-file now."});

static void cmd_syncslots(struct call *c) {
    reply_error(c, "ERR CLUSTER SYNCSLOTS subcommands are only allowed for internal clients");
    c->caller->quitting = true;
}
CLUSTER_COMMAND(syncslots, "syncslots", .arity = -3, .span = SPAN_CALLER, .flags = CLUSTER_CHANGES,
                .tips = CLUSTER_VARIES,
                .docs = {"cluster", "8.4.0", "O(1)", "subcommand [argument...]",
                         "Refused: Gyre's nodes copy slots with PSYNC."});

static void refuse_change(struct call *c) {
    reply_error(
        c, directory.uses_etcd
               ? "ERR The cluster's layout is kept in etcd: change it with gyre-cluster"
               : "ERR This node owns every slot. More nodes need cluster-etcd-endpoints and gyre-cluster");
}

/* Redis's tools get to hear why, in place of "unknown subcommand". */
#define REFUSED_COMMAND(id, subcommand, its_arity, its_flags, its_tips, since, args)                         \
    static void cmd_##id(struct call *c) { refuse_change(c); }                                               \
    CLUSTER_COMMAND(id, subcommand, .arity = (its_arity), .span = SPAN_CALLER, .flags = (its_flags),         \
                    .tips = (its_tips),                                                                      \
                    .docs = {"cluster", since, "O(1)", args, "Refused: gyre-cluster changes the layout."})

REFUSED_COMMAND(addslots, "addslots", -3, CLUSTER_CHANGES, NULL, "3.0.0", "slot:int...");
REFUSED_COMMAND(addslotsrange, "addslotsrange", -4, CLUSTER_CHANGES, NULL, "7.0.0",
                "(start-slot:int end-slot:int)...");
REFUSED_COMMAND(bumpepoch, "bumpepoch", 2, CLUSTER_CHANGES, CLUSTER_VARIES, "3.0.0", "");
REFUSED_COMMAND(delslots, "delslots", -3, CLUSTER_CHANGES, NULL, "3.0.0", "slot:int...");
REFUSED_COMMAND(delslotsrange, "delslotsrange", -4, CLUSTER_CHANGES, NULL, "7.0.0",
                "(start-slot:int end-slot:int)...");
REFUSED_COMMAND(flushslots, "flushslots", 2, CLUSTER_CHANGES, NULL, "3.0.0", "");
REFUSED_COMMAND(forget, "forget", 3, CLUSTER_CHANGES, NULL, "3.0.0", "node-id");
REFUSED_COMMAND(meet, "meet", -4, CLUSTER_CHANGES, NULL, "3.0.0", "ip port:int [cluster-bus-port:int]");
REFUSED_COMMAND(replicate, "replicate", 3, CLUSTER_CHANGES, NULL, "3.0.0", "node-id");
REFUSED_COMMAND(reset, "reset", -2, CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE, NULL, "3.0.0", "[HARD|SOFT]");
REFUSED_COMMAND(set_config_epoch, "set-config-epoch", 3, CLUSTER_CHANGES, NULL, "3.0.0", "config-epoch:int");
REFUSED_COMMAND(setslot, "setslot", -4, CLUSTER_CHANGES, NULL, "3.0.0",
                "slot:int <IMPORTING importing|MIGRATING migrating|NODE node|STABLE>");

static void set_reads_replicas(struct call *c, bool reads) {
    if (!routes.enabled) return reply_error(c, ERR_CLUSTER_DISABLED);
    c->caller->reads_replicas = reads;
    reply_ok(c);
}

static void cmd_readonly(struct call *c) { set_reads_replicas(c, true); }
COMMAND(readonly, .name = "readonly", .handler = cmd_readonly, .arity = 1, .span = SPAN_CALLER,
        .flags = CLUSTER_ASKS | CMD_FAST, .acl = ACL_CONNECTION,
        .docs = {"cluster", "3.0.0", "O(1)", "", "Let this connection read from a cluster's replica."});

static void cmd_readwrite(struct call *c) { set_reads_replicas(c, false); }
COMMAND(readwrite, .name = "readwrite", .handler = cmd_readwrite, .arity = 1, .span = SPAN_CALLER,
        .flags = CLUSTER_ASKS | CMD_FAST, .acl = ACL_CONNECTION,
        .docs = {"cluster", "3.0.0", "O(1)", "", "Undo READONLY."});

/* A slot changes hands all at once, so no node ever has some of its keys to serve on request. */
static void cmd_asking(struct call *c) {
    routes.enabled ? reply_ok(c) : reply_error(c, ERR_CLUSTER_DISABLED);
}
COMMAND(asking, .name = "asking", .handler = cmd_asking, .arity = 1, .span = SPAN_CALLER, .flags = CMD_FAST,
        .acl = ACL_CONNECTION,
        .docs = {"cluster", "3.0.0", "O(1)", "",
                 "Precede a command after an ASK redirection, which Gyre never sends."});
