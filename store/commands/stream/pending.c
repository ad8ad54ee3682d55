/* XPENDING. */
#include "store/commands/stream/shared.h"

struct pending_query {
    struct stream_id start, end;
    int64_t min_idle_ms, count;
    int consumer_at; /* Or 0. */
};

static bool parse_query(struct call *c, struct pending_query *query) {
    if (c->argc < 6 || c->argc > 9) return refuse(c, ERR_SYNTAX);
    int at = 3;
    if (STR_IS(c->argv[at], "idle")) {
        if (!arg_int64(c, at + 1, &query->min_idle_ms)) return false;
        if (c->argc < 8) return refuse(c, ERR_SYNTAX);
        at += 2;
    }
    if (at + 3 < c->argc) query->consumer_at = at + 3;
    return arg_int64(c, at + 2, &query->count) && arg_range_start(c, at, &query->start) &&
           arg_range_end(c, at + 1, &query->end);
}

static void reply_summary(struct call *c, const struct group *group) {
    reply_array(c, 4);
    reply_int(c, (int64_t)group_pending_count(group));
    if (!group_pending_count(group)) {
        reply_null(c);
        reply_null(c);
        reply_null_array(c);
        return;
    }
    reply_id(c, group_seek_pending(group, STREAM_ID_MIN, &(struct id_cursor){0})->id);
    reply_id(c, group_last_pending(group)->id);
    void **consumers = sorted_records(c, &group->consumers);
    size_t mark = reply_mark(c), busy = 0;
    for (size_t i = 0; i < group->consumers.count; i++) {
        const struct consumer *consumer = consumers[i];
        if (!consumer->pending.count) continue;
        reply_array(c, 2);
        reply_bulk(c, consumer->name);
        reply_bulk_int(c, (int64_t)consumer->pending.count);
        busy++;
    }
    reply_array_at(c, mark, busy);
}

static void reply_matches(struct call *c, const struct group *group, const struct pending_query *query) {
    const struct consumer *consumer = NULL;
    if (query->consumer_at) {
        consumer = names_find(&group->consumers, c->argv[query->consumer_at]);
        if (!consumer) return reply_array(c, 0);
    }
    size_t mark = reply_mark(c);
    int64_t sent = 0;
    struct id_cursor cursor;
    GROUP_EACH_OWNED (pending, group, consumer, query->start, &cursor) {
        if (sent >= query->count || id_less(query->end, pending->id) || reply_overflowed(c)) break;
        if (!pending_idle_for(pending, query->min_idle_ms, c->now_ms)) continue;
        reply_array(c, 4);
        reply_id(c, pending->id);
        reply_bulk(c, pending_owner_name(pending));
        reply_int(c, pending->owner ? MAX(c->now_ms - pending->delivered_ms, 0) : -1);
        reply_int(c, pending->deliveries);
        sent++;
    }
    reply_array_at(c, mark, (size_t)sent);
}

static void cmd_xpending(struct call *c) {
    struct pending_query query = {0};
    struct stream_key found;
    if ((c->argc > 3 && !parse_query(c, &query)) || !require_group(c, &found)) return;
    if (c->argc == 3)
        reply_summary(c, found.group);
    else
        reply_matches(c, found.group, &query);
}

static bool prefetch_xpending(struct lookahead *ahead) { return prefetch_pending(ahead, 3); }

COMMAND(xpending, .name = "xpending", .handler = cmd_xpending, .arity = -3, .flags = CMD_READONLY,
        .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .tips = "nondeterministic_output",
        .prefetch = prefetch_xpending, .prefetch_type = KIND_STREAM,
        .docs = {"stream", "5.0.0", "O(log N + M) for M entries looked at; a summary sorts the consumers",
                 "key group [[IDLE min-idle-time:int] start end count:int [consumer]]",
                 "Summarise or list the entries that a group has delivered and not had acknowledged."});
