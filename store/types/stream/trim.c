/* Trimming, node by node as Redis does it, so that limits and approximations give the same results. */
#include "store/types/stream/stream.h"

struct trimming {
    struct stream *stream;
    const struct trim *trim;
    uint64_t length_before;
    struct stream_id unreferenced_below; /* No group need be asked about a lower id. */
    struct stream_id unread_after;       /* Some group has yet to read any higher id. */
    struct stream_id last;
};

static void survey_groups(struct trimming *t) {
    struct id_cursor cursor, place;
    ID_TREE_EACH (struct name_slot, slot, &t->stream->groups, STREAM_ID_MIN, &cursor) {
        const struct group *group = slot->record;
        const struct pending *first = group_seek_pending(group, t->stream->log.first_id, &place);
        if (first && id_less(first->id, t->unreferenced_below)) t->unreferenced_below = first->id;
        if (t->trim->references == REFERENCES_PROTECT && id_less(group->last_id, t->unread_after))
            t->unread_after = group->last_id;
    }
    if (id_less(t->unread_after, t->unreferenced_below)) t->unreferenced_below = t->unread_after;
}

static bool is_short_enough(const struct trimming *t) {
    return t->trim->goal == TRIM_TO_LENGTH && t->stream->log.length <= t->trim->max_length;
}

static bool may_enter(const struct trimming *t, const struct stream_node *node) {
    uint64_t removed = t->length_before - t->stream->log.length;
    return node && !is_short_enough(t) && (!t->trim->limit || removed + node->live <= t->trim->limit);
}

/* Asks the index first: the node's own memory is likely to be cold. */
static bool ends_below(const struct stream_node *node, const struct stream_node *next, struct stream_id id) {
    return (next && !id_less(id, next->first_id)) || id_less(node->block->last_id, id);
}

static bool is_all_surplus(const struct trimming *t, const struct stream_node *node,
                           const struct stream_node *next) {
    if (t->trim->goal == TRIM_TO_ID) return ends_below(node, next, t->trim->min_id);
    return t->stream->log.length - node->live >= t->trim->max_length;
}

static void drop_leading_nodes(struct trimming *t) {
    struct stream_log *log = &t->stream->log;
    struct log_cursor cursor = {.log = log};
    struct stream_node *node = cursor.node = log_node_of(log, STREAM_ID_MIN, &cursor.place);
    const struct stream_node *last_dropped = NULL;
    size_t count = 0;
    for (; may_enter(t, node); node = cursor.node, count++) {
        log_next_node(&cursor);
        if (!is_all_surplus(t, node, cursor.node)) break;
        if (t->trim->references != REFERENCES_KEEP && !ends_below(node, cursor.node, t->unreferenced_below))
            break;
        log->length -= node->live;
        last_dropped = node;
    }
    if (last_dropped) t->last = last_dropped->block->last_id;
    log_drop_before(log, node, count);
}

/* Returns whether to go on to the next node. */
static bool trim_within(struct trimming *t, struct stream_node *node) {
    bool all_surplus = is_all_surplus(t, node, NULL);
    for (uint32_t i = node->block->first_live; i < node->block->count && !is_short_enough(t); i++) {
        struct stream_entry entry;
        node_read(node, i, &entry);
        if (t->trim->goal == TRIM_TO_ID && !id_less(entry.id, t->trim->min_id)) break;
        if (entry.deleted) continue;
        if (id_less(t->unread_after, entry.id)) return false;
        if (t->trim->references == REFERENCES_PROTECT && stream_is_referenced(t->stream, entry.id)) continue;
        if (t->trim->references == REFERENCES_DELETE) stream_unreference(t->stream, entry.id);
        node_delete(node, i);
        t->stream->log.length--;
        t->last = entry.id;
    }
    if (all_surplus && !node->live) log_remove_node(&t->stream->log, node);
    return all_surplus;
}

static void trim_entries(struct trimming *t) {
    struct log_cursor cursor;
    log_seek(&t->stream->log, STREAM_ID_MIN, &cursor);
    while (may_enter(t, cursor.node)) {
        struct stream_node *node = cursor.node;
        log_next_node(&cursor);
        struct stream_id next_id = cursor.node ? cursor.node->first_id : STREAM_ID_MIN;
        if (!trim_within(t, node) || !cursor.node) return;
        log_seek(&t->stream->log, next_id, &cursor);
    }
}

uint64_t stream_trim(struct stream *stream, const struct trim *trim, struct stream_id *last) {
    struct trimming t = {stream, trim, stream->log.length, STREAM_ID_MAX, STREAM_ID_MAX};
    if (trim->goal == TRIM_NOTHING || is_short_enough(&t)) return 0;
    if (trim->references != REFERENCES_KEEP) survey_groups(&t);
    drop_leading_nodes(&t);
    if (!trim->approximate || trim->references != REFERENCES_KEEP) trim_entries(&t);
    if (stream->log.length != t.length_before) log_settle(&stream->log);
    *last = t.last;
    return t.length_before - stream->log.length;
}
