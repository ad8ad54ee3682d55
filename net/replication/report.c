/* ROLE, and INFO's section on replication. Sentinel reads both. */
#include <inttypes.h>

#include "core/base/clock.h"
#include "core/config/info.h"
#include "net/replication/failover.h"
#include "net/replication/follower.h"
#include "net/replication/replicas.h"
#include "net/replication/upstream.h"
#include "store/exec/reply.h"

extern struct setting setting_replica_read_only;

SETTING(replica_priority, .name = "replica-priority", .alias = "slave-priority", .type = SETTING_INT,
        .min = 0, .max = INT32_MAX, .initial = "100", .flags = SETTING_LIVE,
        .doc = "Sentinel promotes the replica with the lowest, and never one with 0.");
SETTING(replica_announced, .name = "replica-announced", .type = SETTING_BOOL, .initial = "yes",
        .flags = SETTING_LIVE, .doc = "Whether Sentinel tells its clients of this replica.");

static void reply_primary_role(struct call *c) {
    reply_array(c, 3);
    reply_bulk(c, STR("master"));
    reply_int(c, history_offset());
    size_t mark = reply_mark(c), count = 0;
    pthread_mutex_lock(&replicas_lock);
    REPLICAS_EACH(replica) {
        if (!replica_is_online(replica)) continue;
        reply_array(c, 3);
        reply_bulk(c, str_of(replica->address));
        reply_bulk_int(c, replica->port);
        reply_bulk_int(c, MAX(replica->acked_offset, 0));
        count++;
    }
    pthread_mutex_unlock(&replicas_lock);
    reply_array_at(c, mark, count);
}

static void cmd_role(struct call *c) {
    struct upstream_status status = upstream_status();
    if (status.link == LINK_NONE) return reply_primary_role(c);
    reply_array(c, 5);
    reply_bulk(c, STR("slave"));
    reply_bulk(c, str_of(status.host));
    reply_int(c, status.port);
    reply_bulk(c, str_of(status.link == LINK_UP        ? "connected"
                         : status.link == LINK_SYNCING ? "sync"
                                                       : "connect"));
    reply_int(c, status.link == LINK_UP ? history_offset() : -1);
}
COMMAND(role, .name = "role", .handler = cmd_role, .arity = 1, .span = SPAN_CALLER,
        .flags = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_AFTER_EARLIER,
        .acl = ACL_ADMIN | ACL_DANGEROUS,
        .docs = {"server", "2.8.12", "O(N) in the replicas", "",
                 "Say whether this is a primary or a replica."});

static void write_sync_progress(struct buf *out, const struct upstream_status *status) {
    bool is_known = status->snapshot_len > 0;
    info_int(out, "master_sync_total_bytes", status->snapshot_len);
    info_int(out, "master_sync_read_bytes", status->snapshot_received);
    info_int(out, "master_sync_left_bytes", is_known ? status->snapshot_len - status->snapshot_received : -1);
    info_text(out, "master_sync_perc", "%.2f",
              is_known ? 100.0 * (double)status->snapshot_received / (double)status->snapshot_len : 0);
    info_int(out, "master_sync_last_io_seconds_ago", clock_seconds_since(status->heard_at_us));
}

static void write_upstream(struct buf *out, const struct upstream_status *status, int64_t offset) {
    bool is_up = status->link == LINK_UP;
    info_text(out, "master_host", "%s", status->host);
    info_int(out, "master_port", status->port);
    info_text(out, "master_link_status", is_up ? "up" : "down");
    info_int(out, "master_last_io_seconds_ago", is_up ? clock_seconds_since(status->heard_at_us) : -1);
    info_int(out, "master_sync_in_progress", status->link == LINK_SYNCING);
    info_int(out, "slave_read_repl_offset", is_up ? MAX(status->received_offset, offset) : offset);
    info_int(out, "slave_repl_offset", offset);
    if (status->link == LINK_SYNCING) write_sync_progress(out, status);
    if (!is_up) {
        info_int(out, "master_link_down_since_seconds",
                 status->down_since_us ? clock_seconds_since(status->down_since_us) : -1);
        info_text(out, "master_link_error", "%s", status->error);
    }
    info_int(out, "replication_halted", status->link == LINK_HALTED);
    /* One that cannot follow must not be chosen to lead. */
    bool is_unfit = status->link == LINK_HALTED || status->has_diverged;
    info_int(out, "slave_priority", is_unfit ? 0 : setting_replica_priority.number);
    info_int(out, "slave_read_only", setting_replica_read_only.number);
    info_int(out, "replica_announced", setting_replica_announced.number);
}

static void write_replicas(struct buf *out) {
    int count = 0, good_count = replicas_good_count();
    pthread_mutex_lock(&replicas_lock);
    REPLICAS_EACH(replica) count += replica_is_whole(replica);
    info_int(out, "connected_slaves", count);
    if (good_count >= 0) info_int(out, "min_slaves_good_slaves", good_count);
    count = 0;
    REPLICAS_EACH(replica) {
        if (!replica_is_whole(replica)) continue;
        enum replica_state state = replica->state;
        buf_printf(out, "slave%d:ip=%s,port=%d,state=%s,offset=%" PRId64 ",lag=%" PRId64 "\r\n", count++,
                   replica->address, replica->port,
                   state == REPLICA_ONLINE          ? "online"
                   : state == REPLICA_GETS_SNAPSHOT ? "send_bulk"
                                                    : "wait_bgsave",
                   MAX(replica->acked_offset, 0),
                   state == REPLICA_ONLINE ? clock_seconds_since(replica->acked_at_us) : 0);
    }
    pthread_mutex_unlock(&replicas_lock);
}

INFO_FIELDS(replication, INFO_REPLICATION) {
    struct upstream_status upstream = upstream_status();
    struct history_status history = history_status();
    info_text(out, "role", upstream.link == LINK_NONE ? "master" : "slave");
    /* Sentinel prefers the highest offset, and data that is at no known position has none. */
    if (upstream.link != LINK_NONE) write_upstream(out, &upstream, history.is_kept ? history.now.offset : 0);
    write_replicas(out);
    info_text(out, "master_failover_state", "%s", failover_state_name());
    info_text(out, "master_replid", "%s", history.now.id);
    info_text(out, "master_replid2", "%s", history.previous_id);
    info_int(out, "master_repl_offset", history.now.offset);
    info_int(out, "second_repl_offset", history.previous_end < 0 ? -1 : history.previous_end + 1);
    info_int(out, "repl_backlog_active", history.is_kept);
    info_int(out, "repl_backlog_size", setting_repl_backlog_size.number);
    info_int(out, "repl_backlog_first_byte_offset", history.is_kept ? history.backlog_start + 1 : 0);
    info_int(out, "repl_backlog_histlen", history.is_kept ? history.now.offset - history.backlog_start : 0);
}

INFO_FIELDS(replication_memory, INFO_MEMORY) {
    int64_t bytes = (int64_t)history_status().bytes;
    info_int(out, "mem_replication_backlog", MIN(bytes, setting_repl_backlog_size.number));
    info_int(out, "mem_total_replication_buffers", bytes);
    info_int(out, "mem_clients_slaves", MAX(bytes - setting_repl_backlog_size.number, 0));
}

INFO_FIELDS(replication_traffic, INFO_STATS) {
    info_int(out, "total_net_repl_input_bytes", followers_bytes_in);
    info_int(out, "total_net_repl_output_bytes", replicas_bytes_out);
}
INFO_RESET(replication_traffic) { followers_bytes_in = replicas_bytes_out = 0; }
