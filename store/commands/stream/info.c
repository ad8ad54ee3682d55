/* XINFO. */
#include "store/commands/stream/shared.h"

enum { FULL_DEFAULT_COUNT = 10 };

static void field_name(struct call *c, const char *name) { reply_bulk(c, str_of(name)); }

static void field_int(struct call *c, const char *name, int64_t value) {
    field_name(c, name);
    reply_int(c, value);
}

static void field_count(struct call *c, const char *name, uint64_t value) {
    field_int(c, name, (int64_t)value);
}

static void field_int_if(struct call *c, const char *name, bool known, int64_t value) {
    if (known) return field_int(c, name, value);
    field_name(c, name);
    reply_null(c);
}

static void field_id(struct call *c, const char *name, struct stream_id id) {
    field_name(c, name);
    reply_id(c, id);
}

static void begin_named(struct call *c, struct str name, size_t pairs) {
    reply_map(c, pairs);
    field_name(c, "name");
    reply_bulk(c, name);
}

static void fields_of_position(struct call *c, const struct stream *stream, const struct group *group) {
    int64_t lag;
    bool lag_known = stream_group_lag(stream, group, &lag);
    field_id(c, "last-delivered-id", group->last_id);
    field_int_if(c, "entries-read", group->entries_read != ENTRIES_READ_UNKNOWN, group->entries_read);
    field_int_if(c, "lag", lag_known, lag);
}

/* One consumer's, or the whole group's if `owner` is NULL. */
static void field_pending(struct call *c, const struct group *group, const struct consumer *owner,
                          size_t most) {
    size_t left = MIN(owner ? owner->pending.count : group_pending_count(group), most);
    field_name(c, "pending");
    reply_array(c, left);
    struct id_cursor cursor;
    GROUP_EACH_OWNED (pending, group, owner, STREAM_ID_MIN, &cursor) {
        if (!left--) break;
        reply_array(c, owner ? 3 : 4);
        reply_id(c, pending->id);
        if (!owner) reply_bulk(c, pending_owner_name(pending));
        reply_int(c, pending->delivered_ms);
        reply_int(c, pending->deliveries);
    }
}

static void reply_full_group(struct call *c, const struct stream *stream, const struct group *group,
                             size_t most) {
    begin_named(c, group->name, 8);
    fields_of_position(c, stream, group);
    field_count(c, "pel-count", group_pending_count(group));
    field_count(c, "nacked-count", group->released);
    field_pending(c, group, NULL, most);
    field_name(c, "consumers");
    reply_array(c, group->consumers.count);
    void **consumers = sorted_records(c, &group->consumers);
    for (size_t i = 0; i < group->consumers.count; i++) {
        const struct consumer *consumer = consumers[i];
        begin_named(c, consumer->name, 5);
        field_int(c, "seen-time", consumer->seen_ms);
        field_int(c, "active-time", consumer->active_ms);
        field_count(c, "pel-count", consumer->pending.count);
        field_pending(c, group, consumer, most);
    }
}

enum { COUNTER_FIELDS = 13 };

static void fields_of_counters(struct call *c, const struct stream *stream) {
    const struct producers *producers = stream->producers;
    field_count(c, "length", stream->log.length);
    field_count(c, "radix-tree-keys", log_node_count(&stream->log));
    /* There is no radix tree: these are the nodes and the root that they hang from. */
    field_count(c, "radix-tree-nodes", log_node_count(&stream->log) + 1);
    field_id(c, "last-generated-id", stream->last_id);
    field_id(c, "max-deleted-entry-id", stream->max_deleted_id);
    field_count(c, "entries-added", stream->entries_added);
    field_id(c, "recorded-first-entry-id", stream->log.first_id);
    field_count(c, "idmp-duration", stream->message_limits.duration_s);
    field_count(c, "idmp-maxsize", stream->message_limits.per_producer);
    field_count(c, "pids-tracked", producers ? producers->by_name.count : 0);
    field_count(c, "iids-tracked", producers ? producers->message_count : 0);
    field_count(c, "iids-added", stream->messages_added);
    field_count(c, "iids-duplicates", stream->messages_repeated);
}

static void field_entry(struct call *c, const char *name, bool exists, struct stream_entry *entry) {
    field_name(c, name);
    if (exists)
        reply_stream_entry(c, entry);
    else
        reply_null(c);
}

static void reply_brief(struct call *c, const struct stream *stream) {
    struct stream_entry entry;
    reply_map(c, COUNTER_FIELDS + 3);
    fields_of_counters(c, stream);
    field_count(c, "groups", stream->groups.count);
    field_entry(c, "first-entry", log_find(&stream->log, stream->log.first_id, &entry), &entry);
    field_entry(c, "last-entry", log_last(&stream->log, &entry), &entry);
}

static void reply_full(struct call *c, const struct stream *stream, size_t most) {
    reply_map(c, COUNTER_FIELDS + 2);
    fields_of_counters(c, stream);
    field_name(c, "entries");
    reply_entries(c, stream, (struct entry_range){STREAM_ID_MIN, STREAM_ID_MAX, most});
    field_name(c, "groups");
    reply_array(c, stream->groups.count);
    void **groups = sorted_records(c, &stream->groups);
    for (size_t i = 0; i < stream->groups.count; i++) reply_full_group(c, stream, groups[i], most);
}

COMMAND(xinfo, .name = "xinfo", .arity = -2,
        .docs = {"stream", "5.0.0", "Depends on the subcommand", "", "Inspect a stream."});
COMMAND(xinfo_help, .name = "xinfo|help", .handler = command_help, .arity = 2,
        .flags = CMD_LOADING | CMD_STALE, .acl = ACL_STREAM, .span = SPAN_CALLER,
        .docs = {"stream", "5.0.0", "O(1)", "", "List XINFO's subcommands."});

static void cmd_xinfo_stream(struct call *c) {
    struct stream_key found;
    if (!require_stream(c, 2, &found)) return;
    if (c->argc == 3) return reply_brief(c, found.stream);
    bool counted = c->argc == 6 && STR_IS(c->argv[4], "count");
    if (!STR_IS(c->argv[3], "full") || !(c->argc == 4 || counted)) return reply_subcommand_error(c);
    int64_t count = -1;
    if (counted && !arg_int64(c, 5, &count)) return;
    if (count < 0) count = FULL_DEFAULT_COUNT;
    reply_full(c, found.stream, count ? (size_t)count : SIZE_MAX);
}
COMMAND(xinfo_stream, .name = "xinfo|stream", .handler = cmd_xinfo_stream, .arity = -3, .flags = CMD_READONLY,
        .acl = ACL_STREAM, .keys = {KEY_AT(2, KEY_RO | KEY_ACCESS)},
        .docs = {"stream", "5.0.0", "O(log N); with FULL, the size of the reply",
                 "key [FULL [COUNT count:int]]",
                 "Describe a stream, and with FULL its entries, groups and consumers."});

static void cmd_xinfo_groups(struct call *c) {
    struct stream_key found;
    if (!require_stream(c, 2, &found)) return;
    void **groups = sorted_records(c, &found.stream->groups);
    reply_array(c, found.stream->groups.count);
    for (size_t i = 0; i < found.stream->groups.count; i++) {
        const struct group *group = groups[i];
        begin_named(c, group->name, 6);
        field_count(c, "consumers", group->consumers.count);
        field_count(c, "pending", group_pending_count(group));
        fields_of_position(c, found.stream, group);
    }
}
COMMAND(xinfo_groups, .name = "xinfo|groups", .handler = cmd_xinfo_groups, .arity = 3, .flags = CMD_READONLY,
        .acl = ACL_STREAM, .keys = {KEY_AT(2, KEY_RO | KEY_ACCESS)},
        .docs = {"stream", "5.0.0", "O(N log N) in the groups", "key",
                 "List a stream's groups and how far behind each is."});

static void cmd_xinfo_consumers(struct call *c) {
    struct stream_key found;
    if (!require_stream(c, 2, &found)) return;
    const struct group *group = names_find(&found.stream->groups, c->argv[3]);
    if (!group) return reply_no_group(c, c->argv[2], c->argv[3]);
    void **consumers = sorted_records(c, &group->consumers);
    reply_array(c, group->consumers.count);
    for (size_t i = 0; i < group->consumers.count; i++) {
        const struct consumer *consumer = consumers[i];
        begin_named(c, consumer->name, 4);
        field_count(c, "pending", consumer->pending.count);
        field_int(c, "idle", MAX(c->now_ms - consumer->seen_ms, 0));
        field_int(c, "inactive", consumer->active_ms == NEVER_ACTIVE ? -1 : c->now_ms - consumer->active_ms);
    }
}
COMMAND(xinfo_consumers, .name = "xinfo|consumers", .handler = cmd_xinfo_consumers, .arity = 4,
        .flags = CMD_READONLY, .acl = ACL_STREAM, .keys = {KEY_AT(2, KEY_RO | KEY_ACCESS)},
        .tips = "nondeterministic_output", .prefetch = prefetch_consumers, .prefetch_type = KIND_STREAM,
        .docs = {"stream", "5.0.0", "O(N log N) in the consumers", "key group",
                 "List a group's consumers and how long each has been idle."});
