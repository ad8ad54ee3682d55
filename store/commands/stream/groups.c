/* XGROUP: creating, moving and removing groups and consumers. */
#include "store/commands/stream/shared.h"

struct position_options {
    bool makes_stream;
    int64_t entries_read;
};

static bool parse_position_options(struct call *c, bool creating, struct position_options *options) {
    *options = (struct position_options){.entries_read = ENTRIES_READ_UNKNOWN};
    for (int at = 5; at < c->argc; at++) {
        if (creating && STR_IS(c->argv[at], "mkstream")) {
            options->makes_stream = true;
            continue;
        }
        if (at + 1 == c->argc || !STR_IS(c->argv[at], "entriesread")) {
            reply_subcommand_error(c);
            return false;
        }
        if (!arg_int64(c, ++at, &options->entries_read)) return false;
        if (options->entries_read < ENTRIES_READ_UNKNOWN)
            return refuse(c, "ERR value for ENTRIESREAD must be positive or -1");
    }
    return true;
}

static int64_t entries_read_in(const struct stream *stream, const struct position_options *options) {
    bool too_many = options->entries_read > 0 && (uint64_t)options->entries_read > stream->entries_added;
    return too_many ? (int64_t)stream->entries_added : options->entries_read;
}

static bool open_stream(struct call *c, bool may_be_absent, struct stream_key *found) {
    if (!find_stream(c, 2, found)) return false;
    if (found->stream) found->group = names_find(&found->stream->groups, c->argv[3]);
    return found->stream || may_be_absent ||
           refuse(c, "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want "
                     "to use the MKSTREAM option to create an empty stream automatically.");
}

static bool open_group(struct call *c, struct stream_key *found) {
    if (!open_stream(c, false, found)) return false;
    if (!found->group) reply_no_group(c, c->argv[2], c->argv[3]);
    return found->group != NULL;
}

COMMAND(xgroup, .name = "xgroup", .arity = -2,
        .docs = {"stream", "5.0.0", "Depends on the subcommand", "", "Manage a stream's consumer groups."});
COMMAND(xgroup_help, .name = "xgroup|help", .handler = command_help, .arity = 2,
        .flags = CMD_LOADING | CMD_STALE, .acl = ACL_STREAM, .span = SPAN_CALLER,
        .docs = {"stream", "5.0.0", "O(1)", "", "List XGROUP's subcommands."});

static void cmd_xgroup_create(struct call *c) {
    struct position_options options;
    struct stream_key found;
    if (!parse_position_options(c, true, &options) || !open_stream(c, options.makes_stream, &found)) return;
    if (c->argc > 8) return reply_subcommand_error(c);
    struct stream_id id = found.stream ? found.stream->last_id : STREAM_ID_MIN;
    if (!STR_IS(c->argv[4], "$") && !arg_id(c, 4, &id)) return;
    if (found.group) return reply_error(c, "BUSYGROUP Consumer Group name already exists");

    bool is_new = !found.stream;
    if (is_new) create_stream(&found);
    group_add(&found.stream->groups, c->argv[3], id, entries_read_in(found.stream, &options));
    (is_new ? effect_changed : effect_changed_quietly)(&found.key, EVENT_STREAM, "xgroup-create");
    reply_ok(c);
}
COMMAND(xgroup_create, .name = "xgroup|create", .handler = cmd_xgroup_create, .arity = -5,
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STREAM, .keys = {KEY_AT(2, KEY_RW | KEY_INSERT)},
        .docs = {"stream", "5.0.0", "O(log N) in the groups",
                 "key group <id|$> [MKSTREAM] [ENTRIESREAD entries-read:int]",
                 "Create a consumer group that will read the entries after an id."});

static void cmd_xgroup_setid(struct call *c) {
    struct position_options options;
    struct stream_key found;
    if (!parse_position_options(c, false, &options) || !open_group(c, &found)) return;
    if (c->argc > 7) return reply_subcommand_error(c);
    struct stream_id id = found.stream->last_id;
    if (!STR_IS(c->argv[4], "$") && !arg_id_or_extreme(c, 4, &id)) return;
    found.group->last_id = id;
    found.group->entries_read = entries_read_in(found.stream, &options);
    effect_changed_quietly(&found.key, EVENT_STREAM, "xgroup-setid");
    reply_ok(c);
}
COMMAND(xgroup_setid, .name = "xgroup|setid", .handler = cmd_xgroup_setid, .arity = -5, .flags = CMD_WRITE,
        .acl = ACL_STREAM, .keys = {KEY_AT(2, KEY_RW | KEY_UPDATE)}, .prefetch = prefetch_consumers,
        .prefetch_type = KIND_STREAM,
        .docs = {"stream", "5.0.0", "O(log N) in the groups",
                 "key group <id|$> [ENTRIESREAD entries-read:int]",
                 "Set the id after which a group reads next."});

static void cmd_xgroup_destroy(struct call *c) {
    struct stream_key found;
    if (!open_stream(c, false, &found)) return;
    if (!found.group) return reply_int(c, 0);
    stream_destroy_group(found.stream, found.group);
    schedule_tidying(&found);
    effect_changed_quietly(&found.key, EVENT_STREAM, "xgroup-destroy");
    effect_wake(&found.key);
    reply_int(c, 1);
}
COMMAND(xgroup_destroy, .name = "xgroup|destroy", .handler = cmd_xgroup_destroy, .arity = 4,
        .flags = CMD_WRITE, .acl = ACL_STREAM, .keys = {KEY_AT(2, KEY_RW | KEY_DELETE)},
        .docs = {"stream", "5.0.0", "O(log N) in the groups; its memory is freed afterwards", "key group",
                 "Remove a group with its consumers and pending entries."});

static void cmd_xgroup_createconsumer(struct call *c) {
    struct stream_key found;
    if (!open_group(c, &found)) return;
    if (names_find(&found.group->consumers, c->argv[4])) return reply_int(c, 0);
    group_add_consumer(found.group, c->argv[4], c->now_ms);
    effect_changed_quietly(&found.key, EVENT_STREAM, "xgroup-createconsumer");
    reply_int(c, 1);
}
COMMAND(xgroup_createconsumer, .name = "xgroup|createconsumer", .handler = cmd_xgroup_createconsumer,
        .arity = 5, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STREAM,
        .keys = {KEY_AT(2, KEY_RW | KEY_INSERT)}, .prefetch = prefetch_consumers,
        .prefetch_type = KIND_STREAM,
        .docs = {"stream", "6.2.0", "O(log N) in the consumers", "key group consumer",
                 "Add a consumer to a group."});

static void cmd_xgroup_delconsumer(struct call *c) {
    struct stream_key found;
    if (!open_group(c, &found)) return;
    struct consumer *consumer = names_find(&found.group->consumers, c->argv[4]);
    if (!consumer) return reply_int(c, 0);
    reply_int(c, (int64_t)consumer->pending.count);
    stream_remove_consumer(found.stream, found.group, consumer);
    schedule_tidying(&found);
    effect_changed_quietly(&found.key, EVENT_STREAM, "xgroup-delconsumer");
}
COMMAND(xgroup_delconsumer, .name = "xgroup|delconsumer", .handler = cmd_xgroup_delconsumer, .arity = 5,
        .flags = CMD_WRITE, .acl = ACL_STREAM, .keys = {KEY_AT(2, KEY_RW | KEY_DELETE)},
        .prefetch = prefetch_consumers, .prefetch_type = KIND_STREAM,
        .docs = {"stream", "5.0.0", "O(1), as its pending entries are freed afterwards", "key group consumer",
                 "Remove a consumer from a group, and its pending entries with it."});
