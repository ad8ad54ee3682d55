#include "net/http/metrics.h"

#include <inttypes.h>

#include "core/base/real.h"
#include "core/base/split.h"
#include "core/base/vec.h"
#include "store/exec/command.h"
#include "store/exec/stats.h"
#include "store/observe/histogram.h"

/* A name that ends in _total is a counter's. */
static const struct metric {
    const char *name, *help;
    const char *field;
    /* For lines of the form "FIELDlabel:part=1,part=2". A part in "usec" is shown in seconds. */
    const char *label, *part;
} metrics[] = {
    {"uptime_seconds", "Time since the start.", "uptime_in_seconds"},
    {"shards", "Shards, each with a thread.", "shards"},
    {"connected_clients", "Open connections.", "connected_clients"},
    {"max_clients", "The limit on connections.", "maxclients"},
    {"blocked_clients", "Clients that wait in a command.", "blocked_clients"},
    {"pubsub_clients", "Clients with a subscription.", "pubsub_clients"},
    {"tracking_clients", "Clients that cache what they read.", "tracking_clients"},
    {"connections_received_total", "Connections accepted.", "total_connections_received"},
    {"connections_rejected_total", "Connections turned away.", "rejected_connections"},
    {"evicted_clients_total", "Clients closed for maxmemory-clients.", "evicted_clients"},
    {"output_limit_disconnections_total", "Clients closed for not reading.",
     "client_output_buffer_limit_disconnections"},
    {"failed_logins_total", "Wrong names or passwords.", "acl_access_denied_auth"},
    {"net_input_bytes_total", "Received from clients.", "total_net_input_bytes"},
    {"net_output_bytes_total", "Sent to clients.", "total_net_output_bytes"},
    {"commands_processed_total", "Commands run.", "total_commands_processed"},
    {"error_replies_total", "Errors replied.", "total_error_replies"},
    {"unknown_commands_refused_total", "Commands refused as unknown, whatever their names.",
     "total_unknown_commands"},
    {"slow_commands_total", "Commands that reached slowlog-log-slower-than.", "slowlog_commands_count"},
    {"latency_sampling", "1 while quick commands are timed by sample.", "latency_sampling"},
    {"keyspace_hits_total", "Reads that found their key.", "keyspace_hits"},
    {"keyspace_misses_total", "Reads that did not.", "keyspace_misses"},
    {"expired_keys_total", "Keys removed at their deadline.", "expired_keys"},
    {"evicted_keys_total", "Keys removed for maxmemory.", "evicted_keys"},
    {"pubsub_channels", "Channels with a subscriber.", "pubsub_channels"},
    {"memory_used_bytes", "Allocated, for data and buffers.", "used_memory"},
    {"memory_dataset_bytes", "Allocated for data.", "used_memory_dataset"},
    {"memory_resident_bytes", "Resident.", "used_memory_rss"},
    {"memory_peak_bytes", "The most that was allocated.", "used_memory_peak"},
    {"memory_max_bytes", "maxmemory, or 0.", "maxmemory"},
    {"cpu_user_seconds_total", "CPU time outside the kernel.", "used_cpu_user"},
    {"cpu_system_seconds_total", "CPU time in the kernel.", "used_cpu_sys"},
    {"loading", "1 while data is being loaded.", "loading"},
    {"rdb_changes_since_last_save", "Changes that no snapshot file holds.", "rdb_changes_since_last_save"},
    {"rdb_last_save_timestamp_seconds", "When a snapshot was last saved.", "rdb_last_save_time"},
    {"rdb_save_in_progress", "1 while a snapshot is being saved.", "rdb_bgsave_in_progress"},
    {"rdb_last_save_ok", "0 if the latest snapshot failed.", "rdb_last_bgsave_status"},
    {"aof_enabled", "1 if the log is on.", "aof_enabled"},
    {"aof_size_bytes", "The log's files.", "aof_current_size"},
    {"aof_unwritten_bytes", "What waits to be written to the log.", "aof_buffer_length"},
    {"aof_rewrite_in_progress", "1 while the log is being rewritten.", "aof_rewrite_in_progress"},
    {"aof_last_write_ok", "0 while the log cannot be written.", "aof_last_write_status"},
    {"aof_last_rewrite_ok", "0 if the latest rewrite failed.", "aof_last_bgrewrite_status"},
    {"connected_replicas", "Replicas that follow this server.", "connected_slaves"},
    {"replication_offset_bytes", "How far the replication stream has come.", "master_repl_offset"},
    {"primary_link_up", "On a replica: 1 while it is linked to its primary.", "master_link_status"},
    {"full_syncs_total", "Whole copies sent to replicas.", "sync_full"},
    {"db_keys", "Keys.", "db", "db", "keys"},
    {"db_keys_expiring", "Keys with a deadline.", "db", "db", "expires"},
    {"shard_keys", "Keys, in all databases.", "shard_", "shard", "keys"},
    {"shard_operations_total", "Commands run, or keys of split ones.", "shard_", "shard", "operations"},
    {"shard_busy_seconds_total", "Time spent running them, on any thread.", "shard_", "shard", "busy_usec"},
    {"shard_cpu_seconds_total", "CPU time of the shard's own thread.", "shard_", "shard", "cpu_usec"},
    {"shard_clients", "Connections of the shard's own thread.", "io_thread_", "shard", "clients"},
    {"commands_total", "Calls.", "cmdstat_", "command", "calls"},
    {"commands_failed_total", "Calls that ran and replied an error.", "cmdstat_", "command", "failed_calls"},
    {"commands_rejected_total", "Calls that were refused.", "cmdstat_", "command", "rejected_calls"},
    {"errors_total", "Errors, by their first word.", "errorstat_", "code", "count"},
    {"unknown_commands_total", "Commands refused as unknown.", "unknownstat_", "command", "count"},
    {"script_calls_total", "Runs of a script.", "scriptstat_", "sha", "calls"},
    {"script_seconds_total", "Time in a script.", "scriptstat_", "sha", "usec"},
    {"function_calls_total", "Runs of a function.", "functionstat_", "function", "calls"},
    {"function_seconds_total", "Time in a function.", "functionstat_", "function", "usec"},
};

/* The bounds of a histogram's buckets, as powers of two of a nanosecond: 32 ns to 34 s. */
enum { BOUND_FIRST = 5, BOUND_LAST = 35 };

struct field {
    struct str name, value;
};

typedef VEC(struct field) fields;

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static struct str find_part(struct str parts, const char *name) {
    while (parts.len) {
        struct str part = str_take_until(&parts, ',');
        if (str_equal(str_take_until(&part, '='), str_of(name))) return part;
    }
    return STR("");
}

static void write_heading(struct buf *out, const char *name, const char *type, const char *help) {
    buf_printf(out, "# HELP gyre_%s %s\n# TYPE gyre_%s %s\n", name, help, name, type);
}

/* INFO's lines hold no line break. */
static void write_label(struct buf *out, const char *name, struct str value) {
    buf_printf(out, "%s=\"", name);
    for (size_t i = 0; i < value.len; i++) {
        if (value.ptr[i] == '"' || value.ptr[i] == '\\') buf_append(out, STR("\\"));
        buf_append(out, (struct str){&value.ptr[i], 1});
    }
    buf_append(out, STR("\""));
}

static bool read_value(const struct metric *metric, struct str text, double *value) {
    if (metric->part) text = find_part(text, metric->part);
    if (STR_IS(text, "ok") || STR_IS(text, "up")) text = STR("1");
    if (STR_IS(text, "err") || STR_IS(text, "down")) text = STR("0");
    if (!text.len || !parse_double(text, value)) return false;
    if (metric->part && ends_with(metric->part, "usec")) *value /= 1e6;
    return true;
}

static void write_metric(struct buf *out, const struct metric *metric, const fields *info) {
    struct str wanted = str_of(metric->field);
    size_t start = out->len;
    VEC_EACH (field, info) {
        double value;
        if (!str_equal(metric->label ? str_head(field->name, wanted.len) : field->name, wanted) ||
            !read_value(metric, field->value, &value))
            continue;
        if (out->len == start)
            write_heading(out, metric->name, ends_with(metric->name, "_total") ? "counter" : "gauge",
                          metric->help);
        buf_printf(out, "gyre_%s", metric->name);
        if (metric->label) {
            buf_append(out, STR("{"));
            write_label(out, metric->label,
                        (struct str){field->name.ptr + wanted.len, field->name.len - wanted.len});
            buf_append(out, STR("}"));
        }
        buf_printf(out, " %.16g\n", value);
    }
}

static void write_identity(struct buf *out, const fields *info) {
    static const char *const names[] = {"gyre_version", "redis_version",    "redis_mode",      "role",
                                        "tcp_port",     "multiplexing_api", "maxmemory_policy"};
    write_heading(out, "info", "gauge", "What this server is.");
    const char *before = "gyre_info{";
    VEC_EACH (field, info) {
        for (size_t i = 0; i < ARRAY_LEN(names); i++) {
            if (!str_equal(field->name, str_of(names[i]))) continue;
            buf_append(out, str_of(before));
            write_label(out, names[i], field->value);
            before = ",";
        }
    }
    buf_append(out, STR("} 1\n"));
}

/* `command` is NULL for the one of all commands, which can afford twice as many buckets. */
static void write_histogram(struct buf *out, const char *name, const char *command,
                            const struct histogram *histogram, int64_t sum_ns) {
    struct buf label = {0}, labels = {0};
    if (command) {
        buf_printf(&label, "command=\"%s\",", command);
        buf_printf(&labels, "{command=\"%s\"}", command);
    }
    for (int bound = BOUND_FIRST; bound <= BOUND_LAST; bound += command ? 2 : 1) {
        int64_t ns = (int64_t)1 << bound;
        buf_printf(out, "gyre_%s_bucket{%.*sle=\"%.12g\"} %" PRId64 "\n", name, STR_FMT(buf_str(&label)),
                   (double)ns / 1e9, histogram_count_below(histogram, ns));
    }
    int64_t count = histogram_count(histogram);
    buf_printf(out, "gyre_%s_bucket{%.*sle=\"+Inf\"} %" PRId64 "\n", name, STR_FMT(buf_str(&label)), count);
    buf_printf(out, "gyre_%s_sum%.*s %.9f\n", name, STR_FMT(buf_str(&labels)), (double)sum_ns / 1e9);
    buf_printf(out, "gyre_%s_count%.*s %" PRId64 "\n", name, STR_FMT(buf_str(&labels)), count);
    buf_free(&label);
    buf_free(&labels);
}

static void write_histograms(struct buf *out) {
    struct histogram all = {0}, one;
    int64_t all_ns = 0;
    write_heading(out, "command_duration_seconds", "histogram",
                  "How long a command ran, without waiting or I/O.");
    for (int id = 0; id < command_count(); id++) {
        if (!stats_histogram(id, &one)) continue;
        int64_t ns = stats_of_command(id).ns;
        write_histogram(out, "command_duration_seconds", command_by_id(id)->name, &one, ns);
        histogram_merge(&all, &one);
        all_ns += ns;
    }
    write_heading(out, "any_command_duration_seconds", "histogram", "The same for all commands together.");
    write_histogram(out, "any_command_duration_seconds", NULL, &all, all_ns);
}

void metrics_write(struct buf *out, struct str text) {
    fields info = {0};
    while (text.len) {
        struct str whole = str_take_until(&text, '\n'), line = str_take_until(&whole, '\r');
        if (!memchr(line.ptr, ':', line.len)) continue;
        struct str name = str_take_until(&line, ':');
        *VEC_PUSH(&info) = (struct field){name, line};
    }
    write_identity(out, &info);
    for (size_t i = 0; i < ARRAY_LEN(metrics); i++) write_metric(out, &metrics[i], &info);
    write_histograms(out);
    VEC_FREE(&info);
}
