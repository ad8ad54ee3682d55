/* Reading a stream by position, and setting its counters. */
#include "store/commands/stream/shared.h"

static void cmd_xlen(struct call *c) {
    struct stream_key found;
    if (find_stream(c, 1, &found)) reply_int(c, found.stream ? (int64_t)found.stream->log.length : 0);
}
COMMAND(xlen, .name = "xlen", .handler = cmd_xlen, .arity = 2, .flags = CMD_READONLY | CMD_FAST,
        .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RO)},
        .docs = {"stream", "5.0.0", "O(1)", "key", "Count a stream's entries."});

static void read_range(struct call *c, bool reversed) {
    struct entry_range range = {.reversed = reversed};
    if (!arg_range_start(c, reversed ? 3 : 2, &range.start) ||
        !arg_range_end(c, reversed ? 2 : 3, &range.end))
        return;
    int64_t count = INT64_MAX;
    for (int at = 4; at < c->argc; at += 2) {
        if (at + 1 == c->argc || !STR_IS(c->argv[at], "count")) return reply_error(c, ERR_SYNTAX);
        if (!arg_int64(c, at + 1, &count)) return;
    }
    struct stream_key found;
    if (!find_stream(c, 1, &found)) return;
    if (!found.stream) return reply_array(c, 0);
    if (count <= 0) return reply_null_array(c);
    range.count = (uint64_t)count;
    reply_entries(c, found.stream, range);
}

static bool prefetch_range(struct lookahead *ahead) { return prefetch_entry(ahead, 2); }

static void cmd_xrange(struct call *c) { read_range(c, false); }
COMMAND(xrange, .name = "xrange", .handler = cmd_xrange, .arity = -4, .flags = CMD_READONLY,
        .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .prefetch = prefetch_range,
        .prefetch_type = KIND_STREAM,
        .docs = {"stream", "5.0.0", "O(log N + M) for M entries returned", "key start end [COUNT count:int]",
                 "Read the entries between two ids, oldest first."});

static void cmd_xrevrange(struct call *c) { read_range(c, true); }
COMMAND(xrevrange, .name = "xrevrange", .handler = cmd_xrevrange, .arity = -4, .flags = CMD_READONLY,
        .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .prefetch = prefetch_range,
        .prefetch_type = KIND_STREAM,
        .docs = {"stream", "5.0.0", "O(log N + M) for M entries returned", "key end start [COUNT count:int]",
                 "Read the entries between two ids, newest first."});

struct counters {
    struct stream_id last_id, max_deleted_id; /* The second is 0-0 if not given. */
    int64_t entries_added;                    /* -1 if not given. */
};

static bool parse_counter(struct call *c, int at, struct counters *counters) {
    const char *error = ERR_SYNTAX;
    if (at + 1 < c->argc && STR_IS(c->argv[at], "entriesadded")) {
        if (!arg_int64(c, at + 1, &counters->entries_added)) return false;
        if (counters->entries_added >= 0) return true;
        error = "ERR entries_added must be positive";
    } else if (at + 1 < c->argc && STR_IS(c->argv[at], "maxdeletedid")) {
        if (!arg_id(c, at + 1, &counters->max_deleted_id)) return false;
        if (!id_less(counters->last_id, counters->max_deleted_id)) return true;
        error = "ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id";
    }
    reply_error(c, error);
    return false;
}

static void cmd_xsetid(struct call *c) {
    struct counters counters = {.entries_added = -1};
    if (!arg_id(c, 2, &counters.last_id)) return;
    for (int at = 3; at < c->argc; at += 2)
        if (!parse_counter(c, at, &counters)) return;
    struct stream_key found;
    if (!require_stream(c, 1, &found)) return;

    struct stream *stream = found.stream;
    struct stream_entry top;
    if (id_less(counters.last_id, stream->max_deleted_id))
        return reply_error(c, "ERR The ID specified in XSETID is smaller than current max_deleted_entry_id");
    if (log_last(&stream->log, &top) && id_less(counters.last_id, top.id))
        return reply_error(c, "ERR The ID specified in XSETID is smaller than the target stream top item");
    if (counters.entries_added >= 0 && (uint64_t)counters.entries_added < stream->log.length)
        return reply_error(
            c, "ERR The entries_added specified in XSETID is smaller than the target stream length");

    stream_set_last_id(stream, counters.last_id);
    if (counters.entries_added >= 0) stream->entries_added = (uint64_t)counters.entries_added;
    if (!id_is_min(counters.max_deleted_id)) stream->max_deleted_id = counters.max_deleted_id;
    effect_changed_quietly(&found.key, EVENT_STREAM, "xsetid");
    reply_ok(c);
}
COMMAND(xsetid, .name = "xsetid", .handler = cmd_xsetid, .arity = -3,
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STREAM,
        .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .prefetch = prefetch_range, .prefetch_type = KIND_STREAM,
        .docs = {"stream", "5.0.0", "O(1)",
                 "key last-id [ENTRIESADDED entries-added:int] [MAXDELETEDID max-deleted-id]",
                 "Set a stream's last id and counters, as when rebuilding it."});
