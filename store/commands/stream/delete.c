/* Deleting and acknowledging entries by id. */
#include "store/commands/stream/shared.h"

enum outcome { NO_SUCH_ID = -1, DELETED = 1, STILL_REFERENCED = 2 };

/* Leaves the list's spare room alone: clearing it would cost as much as an acknowledgement. */
static bool arg_ids_from(struct call *c, int first, struct id_list *list) {
    list->first = first;
    list->count = c->argc - first;
    return arg_ids(c, list);
}

static void cmd_xdel(struct call *c) {
    struct stream_key found;
    struct id_list list;
    if (!find_stream(c, 1, &found)) return;
    if (!found.stream) return reply_int(c, 0);
    if (!arg_ids_from(c, 2, &list)) return;
    int deleted = 0;
    for (int i = 0; i < list.count; i++) deleted += stream_delete(found.stream, list.ids[i]);
    if (deleted) effect_changed(&found.key, EVENT_STREAM, "xdel");
    reply_int(c, deleted);
}

static bool prefetch_xdel(struct lookahead *ahead) { return prefetch_entry(ahead, 2); }

COMMAND(xdel, .name = "xdel", .handler = cmd_xdel, .arity = -3, .flags = CMD_WRITE | CMD_FAST,
        .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .prefetch = prefetch_xdel,
        .prefetch_type = KIND_STREAM,
        .docs = {"stream", "5.0.0", "O(log N) for each id", "key id...", "Delete entries from a stream."});

static void cmd_xack(struct call *c) {
    struct stream_key found;
    struct id_list list;
    if (!find_group(c, &found)) return;
    if (!found.group) return reply_int(c, 0);
    if (!arg_ids_from(c, 3, &list)) return;
    int acknowledged = 0;
    for (int i = 0; i < list.count; i++) acknowledged += group_acknowledge(found.group, list.ids[i]);
    if (acknowledged) effect_changed_quietly(&found.key, EVENT_STREAM, NULL);
    reply_int(c, acknowledged);
}

static bool prefetch_xack(struct lookahead *ahead) { return prefetch_owned(ahead, 3); }

COMMAND(xack, .name = "xack", .handler = cmd_xack, .arity = -4, .flags = CMD_WRITE | CMD_READS_TOO | CMD_FAST,
        .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .prefetch = prefetch_xack,
        .prefetch_type = KIND_STREAM,
        .docs = {"stream", "5.0.0", "O(log N) for each id", "key group id...",
                 "Acknowledge entries, so that a group no longer counts them as pending."});

static bool parse_deletion(struct call *c, int at, enum references *references, struct id_list *list) {
    bool references_given = false;
    *references = REFERENCES_KEEP;
    list->count = 0;
    const char *error = NULL;
    for (; at < c->argc && !error; at++) {
        if (!references_given && parse_references(c->argv[at], references)) {
            references_given = true;
        } else if (at + 1 < c->argc && STR_IS(c->argv[at], "ids")) {
            int64_t count;
            if (!arg_int64_in(c, ++at, 1, INT64_MAX, "ERR Number of IDs must be a positive integer", &count))
                return false;
            if (count >= c->argc - at) {
                error = "ERR The `numids` parameter must match the number of arguments";
                break;
            }
            list->first = at + 1;
            list->count = (int)count;
            at += list->count;
        } else {
            error = ERR_SYNTAX;
        }
    }
    if (!error && !list->count) error = "ERR IDS option is required";
    if (error) reply_error(c, error);
    return !error;
}

/* With a group, only an entry that is pending there is deleted, once it has been acknowledged. */
static enum outcome delete_one(const struct stream_key *found, struct stream_id id,
                               enum references references, bool *groups_changed) {
    if (found->group && !group_acknowledge(found->group, id)) return NO_SUCH_ID;
    *groups_changed |= found->group != NULL;
    if (references == REFERENCES_PROTECT && stream_is_referenced(found->stream, id)) return STILL_REFERENCED;
    if (references == REFERENCES_DELETE) *groups_changed |= stream_unreference(found->stream, id);
    return stream_delete(found->stream, id) || found->group ? DELETED : NO_SUCH_ID;
}

static void delete_listed(struct call *c, const struct stream_key *found, bool exists, int options_at) {
    enum references references;
    struct id_list list;
    if (!parse_deletion(c, options_at, &references, &list) || (exists && !arg_ids(c, &list))) return;
    reply_array(c, (size_t)list.count);
    if (!exists) {
        for (int i = 0; i < list.count; i++) reply_int(c, NO_SUCH_ID);
        return;
    }
    uint64_t length = found->stream->log.length;
    bool groups_changed = false;
    for (int i = 0; i < list.count; i++)
        reply_int(c, delete_one(found, list.ids[i], references, &groups_changed));
    if (found->stream->log.length != length)
        effect_changed(&found->key, EVENT_STREAM, "xdel");
    else if (groups_changed)
        effect_changed_quietly(&found->key, EVENT_STREAM, NULL);
}

static void cmd_xdelex(struct call *c) {
    struct stream_key found;
    if (find_stream(c, 1, &found)) delete_listed(c, &found, found.stream != NULL, 2);
}

static bool prefetch_last_id(struct lookahead *ahead) { return prefetch_entry(ahead, ahead->argc - 1); }

COMMAND(xdelex, .name = "xdelex", .handler = cmd_xdelex, .arity = -5, .flags = CMD_WRITE | CMD_FAST,
        .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .prefetch = prefetch_last_id,
        .prefetch_type = KIND_STREAM,
        .docs = {"stream", "8.2.0", "O(log N) for each id; with DELREF or ACKED, for each group too",
                 "key [KEEPREF|DELREF|ACKED] IDS numids:int id...",
                 "Delete entries, with a say in what happens to those that groups refer to."});

static void cmd_xackdel(struct call *c) {
    struct stream_key found;
    if (find_group(c, &found)) delete_listed(c, &found, found.group != NULL, 3);
}
COMMAND(xackdel, .name = "xackdel", .handler = cmd_xackdel, .arity = -6,
        .flags = CMD_WRITE | CMD_READS_TOO | CMD_FAST, .acl = ACL_STREAM,
        .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE | KEY_DELETE)}, .prefetch = prefetch_last_id,
        .prefetch_type = KIND_STREAM,
        .docs = {"stream", "8.2.0", "O(log N) for each id; with DELREF or ACKED, for each group too",
                 "key group [KEEPREF|DELREF|ACKED] IDS numids:int id...",
                 "Acknowledge entries for a group and delete them."});
