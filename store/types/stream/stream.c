#include "store/types/stream/stream.h"

#include "core/memory/memory.h"

/* Blocks freed in one slice. */
enum { SLICE_BUDGET = 256 };

struct stream *stream_new(struct message_limits limits) {
    struct stream *stream = mem_alloc(sizeof *stream);
    *stream = (struct stream){.groups = NAMES_EMPTY, .message_limits = limits};
    log_init(&stream->log);
    return stream;
}

struct stream *stream_copy(const struct stream *stream) {
    struct stream *copy = mem_dup(stream, sizeof *stream);
    copy->destroyed_groups = copy->groups_to_purge = NULL;
    copy->discarded_producers = NULL;
    copy->groups = NAMES_EMPTY;
    log_copy(&copy->log, &stream->log);
    struct id_cursor cursor;
    ID_TREE_EACH (struct name_slot, slot, &stream->groups, STREAM_ID_MIN, &cursor)
        group_copy(&copy->groups, slot->record);
    if (stream->producers) copy->producers = producers_copy(stream->producers, stream->message_limits);
    return copy;
}

static bool free_leftovers(struct stream *stream, int *budget) {
    for (struct group *group; (group = stream->destroyed_groups); --*budget) {
        if (*budget <= 0 || !group_empty_some(group, budget)) return false;
        stream->destroyed_groups = group->next;
        mem_free(group);
    }
    while (stream->discarded_producers) {
        struct producers *next = stream->discarded_producers->next_discarded;
        if (!producers_free_some(stream->discarded_producers, budget)) return false;
        stream->discarded_producers = next;
    }
    return true;
}

static void purge_groups(struct stream *stream, int *budget) {
    for (struct group *group; (group = stream->groups_to_purge) && group_purge_some(group, budget);) {
        group->awaits_purge = false;
        stream->groups_to_purge = group->next;
    }
}

static size_t items_bytes(const struct id_tree *tree) { return tree->count * tree->item_size; }

static size_t group_bytes(const struct group *group) {
    return mem_size(group) + items_bytes(&group->consumers) +
           group->consumers.count * sizeof(struct consumer) + items_bytes(&group->pending) +
           group->pending.count * sizeof(struct stream_id) + items_bytes(&group->by_age);
}

static size_t closed_node_bytes(const void *node) {
    return mem_size(((const struct stream_node *)node)->block);
}
static size_t named_group_bytes(const void *slot) {
    return group_bytes(((const struct name_slot *)slot)->record);
}

/* Judged by the first items. */
static size_t tree_bytes(const struct id_tree *tree, size_t samples, size_t (*bytes_of)(const void *item)) {
    struct id_cursor cursor;
    size_t bytes = 0, seen = 0;
    for (void *item = id_tree_seek(tree, (struct stream_id){0}, &cursor); item && seen < samples; seen++) {
        bytes += bytes_of(item);
        item = id_cursor_next(&cursor);
    }
    return items_bytes(tree) + (seen ? (size_t)((double)bytes * (double)tree->count / (double)seen) : 0);
}

size_t stream_bytes(const struct stream *stream, size_t samples) {
    size_t messages = stream->producers ? stream->producers->message_count : 0;
    return mem_size(stream) + mem_size(stream->log.tail.block) +
           tree_bytes(&stream->log.closed, samples, closed_node_bytes) +
           tree_bytes(&stream->groups, samples, named_group_bytes) +
           messages * (sizeof(struct message) + sizeof(struct name_slot));
}

bool stream_free_some(struct stream *stream) {
    int budget = SLICE_BUDGET;
    stream_forget_messages(stream);
    if (!log_free_some(&stream->log) || !free_leftovers(stream, &budget) ||
        !names_free_some(&stream->groups, group_empty_some, &budget))
        return false;
    mem_free(stream);
    return true;
}

int64_t stream_next_tidy_ms(const struct stream *stream) {
    if (stream->log.dropped || stream->destroyed_groups || stream->groups_to_purge ||
        stream->discarded_producers)
        return 0;
    return producers_next_due_ms(stream->producers);
}

void stream_tidy(struct stream *stream, int64_t now_ms) {
    int budget = SLICE_BUDGET;
    log_free_dropped(&stream->log);
    free_leftovers(stream, &budget);
    purge_groups(stream, &budget);
    producers_expire_some(stream->producers, stream->message_limits, now_ms, &budget);
}

void stream_append(struct stream *stream, struct stream_id id, struct entry_words words,
                   struct node_limits limits) {
    log_append(&stream->log, id, words, limits);
    stream->last_id = id;
    stream->entries_added++;
}

void stream_set_last_id(struct stream *stream, struct stream_id id) {
    log_cut_after(&stream->log, id);
    stream->last_id = id;
}

bool stream_is_referenced(const struct stream *stream, struct stream_id id) {
    struct id_cursor cursor;
    ID_TREE_EACH (struct name_slot, slot, &stream->groups, STREAM_ID_MIN, &cursor) {
        const struct group *group = slot->record;
        if (id_less(group->last_id, id) || group_find_pending(group, id)) return true;
    }
    return false;
}

bool stream_unreference(struct stream *stream, struct stream_id id) {
    bool any = false;
    struct id_cursor cursor;
    ID_TREE_EACH (struct name_slot, slot, &stream->groups, STREAM_ID_MIN, &cursor)
        any |= group_acknowledge(slot->record, id);
    return any;
}

bool stream_delete(struct stream *stream, struct stream_id id) {
    if (!log_delete(&stream->log, id)) return false;
    if (id_less(stream->max_deleted_id, id)) stream->max_deleted_id = id;
    return true;
}

void stream_remove_consumer(struct stream *stream, struct group *group, struct consumer *consumer) {
    group_remove_consumer(group, consumer);
    if (group_purge_some(group, &(int){SLICE_BUDGET}) || group->awaits_purge) return;
    group->awaits_purge = true;
    group->next = stream->groups_to_purge;
    stream->groups_to_purge = group;
}

void stream_destroy_group(struct stream *stream, struct group *group) {
    if (group->awaits_purge) {
        struct group **link = &stream->groups_to_purge;
        while (*link != group) link = &(*link)->next;
        *link = group->next;
    }
    names_remove(&stream->groups, group->name);
    group->next = stream->destroyed_groups;
    stream->destroyed_groups = group;
    free_leftovers(stream, &(int){SLICE_BUDGET});
}

static bool has_gaps_from(const struct stream *stream, struct stream_id id) {
    return stream->log.length && !id_is_min(stream->max_deleted_id) && !id_less(stream->max_deleted_id, id);
}

/* How many entries were ever added up to and including `id`, where the counters can tell. */
static int64_t added_through(const struct stream *stream, struct stream_id id) {
    const struct stream_log *log = &stream->log;
    if (!stream->entries_added) return 0;
    if (id_less(stream->last_id, id)) return ENTRIES_READ_UNKNOWN;
    if (!log->length) return (int64_t)stream->entries_added;
    if (!id_is_min(id) && id_less(id, stream->max_deleted_id)) return ENTRIES_READ_UNKNOWN;
    if (id_equal(id, stream->last_id)) return (int64_t)stream->entries_added;
    if (has_gaps_from(stream, log->first_id) || id_less(log->first_id, id)) return ENTRIES_READ_UNKNOWN;
    return (int64_t)(stream->entries_added - log->length + id_equal(id, log->first_id));
}

static bool count_is_exact(const struct stream *stream, const struct group *group) {
    return group->entries_read != ENTRIES_READ_UNKNOWN && !has_gaps_from(stream, group->last_id);
}

void stream_advance_group(const struct stream *stream, struct group *group, struct stream_id id) {
    if (count_is_exact(stream, group) && !id_less(group->last_id, stream->log.first_id))
        group->entries_read += group->entries_read < INT64_MAX;
    else if (stream->entries_added)
        group->entries_read = added_through(stream, id);
    group->last_id = id;
}

bool stream_group_lag(const struct stream *stream, const struct group *group, int64_t *lag) {
    const struct stream_log *log = &stream->log;
    if (!log->length || (id_less(group->last_id, log->first_id) && !has_gaps_from(stream, log->first_id))) {
        *lag = (int64_t)log->length;
        return true;
    }
    int64_t read =
        count_is_exact(stream, group) ? group->entries_read : added_through(stream, group->last_id);
    *lag = (int64_t)(stream->entries_added - (uint64_t)read);
    return read != ENTRIES_READ_UNKNOWN;
}

void stream_remember(struct stream *stream, struct str producer, struct str message, struct stream_id id,
                     int64_t now_ms) {
    if (!stream->producers) stream->producers = producers_new();
    producers_add(stream->producers, producer, message, id, stream->message_limits, now_ms);
    stream->messages_added++;
}

void stream_forget_messages(struct stream *stream) {
    if (!stream->producers) return;
    stream->producers->next_discarded = stream->discarded_producers;
    stream->discarded_producers = stream->producers;
    stream->producers = NULL;
    free_leftovers(stream, &(int){SLICE_BUDGET});
}
