#include "store/commands/stream/shared.h"

#include "core/config/setting.h"

SETTING(stream_node_max_bytes, .name = "stream-node-max-bytes", .type = SETTING_BYTES, .min = 0,
        .max = INT64_MAX, .initial = "4096", .flags = SETTING_LIVE,
        .doc = "The size at which a stream begins a new node; 0 for no limit. Approximate trimming removes "
               "whole nodes.");
SETTING(stream_node_max_entries, .name = "stream-node-max-entries", .type = SETTING_INT, .min = 0,
        .max = INT64_MAX, .initial = "100", .flags = SETTING_LIVE,
        .doc = "The most entries in one node of a stream; 0 for no limit.");
SETTING(stream_idmp_duration, .name = "stream-idmp-duration", .type = SETTING_INT, .min = 1,
        .max = MESSAGE_DURATION_MAX_S, .initial = "100", .flags = SETTING_LIVE,
        .doc = "For how many seconds a new stream recognises a repeated idempotent XADD.");
SETTING(stream_idmp_maxsize, .name = "stream-idmp-maxsize", .type = SETTING_INT, .min = 1,
        .max = MESSAGES_PER_PRODUCER_MAX, .initial = "100", .flags = SETTING_LIVE,
        .doc = "How many of each producer's idempotent XADDs a new stream remembers.");

static const char *encoding(const void *value) {
    (void)value;
    return "stream";
}

static void *copy(const void *value) { return stream_copy(value); }
static bool free_some(void *value) { return stream_free_some(value); }
static int64_t next_deadline(const void *value) { return stream_next_tidy_ms(value); }
static void expire_some(const struct key *key, void *value) { stream_tidy(value, key->call->now_ms); }
static size_t bytes_of(const void *value, size_t samples) { return stream_bytes(value, samples); }

VALUE_TYPE(KIND_STREAM, .name = "stream", .encoding = encoding, .copy = copy, .free_some = free_some,
           .bytes = bytes_of, .next_deadline = next_deadline, .expire_some = expire_some);

bool find_stream(struct call *c, int index, struct stream_key *found) {
    struct entry *entry;
    found->key = call_key(c, index);
    if (!db_find_kind(&found->key, KIND_STREAM, &entry)) return false;
    found->stream = entry ? entry_value(entry) : NULL;
    found->group = NULL;
    return true;
}

bool require_stream(struct call *c, int index, struct stream_key *found) {
    if (!find_stream(c, index, found)) return false;
    if (!found->stream) reply_error(c, ERR_NO_SUCH_KEY);
    return found->stream != NULL;
}

bool find_group(struct call *c, struct stream_key *found) {
    if (!find_stream(c, 1, found)) return false;
    if (found->stream) found->group = names_find(&found->stream->groups, c->argv[2]);
    return true;
}

bool require_group(struct call *c, struct stream_key *found) {
    if (!find_group(c, found)) return false;
    if (!found->group)
        reply_errorf(c, "NOGROUP No such key '%.*s' or consumer group '%.*s'", STR_FMT(c->argv[1]),
                     STR_FMT(c->argv[2]));
    return found->group != NULL;
}

void reply_no_group(struct call *c, struct str key, struct str group) {
    reply_errorf(c, "NOGROUP No such consumer group '%.*s' for key name '%.*s'", STR_FMT(group),
                 STR_FMT(key));
}

void create_stream(struct stream_key *found) {
    found->stream = stream_new(configured_message_limits());
    db_set_value(&found->key, KIND_STREAM, found->stream, DEADLINE_NONE);
}

void schedule_tidying(const struct stream_key *found) {
    int64_t at_ms = stream_next_tidy_ms(found->stream);
    if (at_ms != DEADLINE_NONE) db_note_inner_deadline(&found->key, at_ms);
}

struct message_limits configured_message_limits(void) {
    return (struct message_limits){(uint32_t)setting_stream_idmp_duration.number,
                                   (uint32_t)setting_stream_idmp_maxsize.number};
}

struct node_limits configured_node_limits(void) {
    return (struct node_limits){(uint64_t)setting_stream_node_max_bytes.number,
                                (uint64_t)setting_stream_node_max_entries.number};
}

void **sorted_records(struct call *c, const struct id_tree *names) {
    void **records = call_scratch(c, names->count * sizeof *records);
    names_sorted(names, records);
    return records;
}

/* Where a look ahead should look. Of the symbols, all but "-" mean the newest entries. */
static struct stream_id hinted_id(const struct lookahead *ahead, int index) {
    struct stream_id id;
    if (index >= ahead->argc) return STREAM_ID_MIN;
    if (parse_id(ahead->argv[index], 0, &id)) return id;
    return STR_IS(ahead->argv[index], "-") ? STREAM_ID_MIN : STREAM_ID_MAX;
}

bool prefetch_entry(struct lookahead *ahead, int id_index) {
    const struct stream_log *log = &((const struct stream *)ahead->value)->log;
    if (ahead->round == 0) {
        struct stream_id id = log->closed.count ? hinted_id(ahead, id_index) : STREAM_ID_MIN;
        ahead->notes[0] = (uintptr_t)log_node_of(log, id, &(struct id_cursor){0});
    }
    const struct stream_node *node = (const struct stream_node *)(uintptr_t)ahead->notes[0];
    if (node) node_prefetch_search(node, ahead->round);
    return node && ahead->round == 0;
}

enum { GROUP_ROUNDS = 2 };

/* In its own rounds it returns whether to go on. After them, notes[0] is the group. */
static bool approach_group(struct lookahead *ahead, int name_index) {
    const struct id_tree *groups = &((const struct stream *)ahead->value)->groups;
    if (ahead->round == 0) {
        if (groups->root) PREFETCH(groups->root);
        return groups->root != NULL;
    }
    const struct group *group = names_find(groups, ahead->argv[name_index]);
    if (!group) return false;
    ahead->notes[0] = (uintptr_t)group;
    PREFETCH(&group->consumers);
    PREFETCH(&group->turns);
    return true;
}

bool prefetch_pending(struct lookahead *ahead, int id_index) {
    if (ahead->round < GROUP_ROUNDS) return approach_group(ahead, 2);
    const struct group *group = (const struct group *)(uintptr_t)ahead->notes[0];
    struct stream_id id = group->pending.height ? hinted_id(ahead, id_index) : STREAM_ID_MIN;
    PREFETCH(group->consumers.root);
    id_tree_prefetch(&group->pending, id);
    ahead->notes[1] = id.ms;
    ahead->notes[2] = id.seq;
    return false;
}

bool prefetch_owned(struct lookahead *ahead, int id_index) {
    if (ahead->round < GROUP_ROUNDS) return prefetch_pending(ahead, id_index);
    const struct group *group = (const struct group *)(uintptr_t)ahead->notes[0];
    if (ahead->round == GROUP_ROUNDS) {
        prefetch_pending(ahead, id_index);
        return group->pending.height > 1; /* Smaller trees stay in the cache. */
    }
    struct stream_id id = {ahead->notes[1], ahead->notes[2]};
    const struct pending *pending = id_tree_find(&group->pending, id);
    if (pending && pending->owner) id_tree_prefetch(&pending->owner->pending, id);
    return false;
}

bool prefetch_consumers(struct lookahead *ahead) {
    if (ahead->round < GROUP_ROUNDS) return approach_group(ahead, 3);
    const struct id_tree *consumers = &((const struct group *)(uintptr_t)ahead->notes[0])->consumers;
    if (!consumers->root) return false;
    PREFETCH(ahead->round == GROUP_ROUNDS ? consumers->root
                                          : ((const struct name_slot *)id_tree_first(consumers))->record);
    return ahead->round == GROUP_ROUNDS;
}
