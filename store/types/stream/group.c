#include "store/types/stream/group.h"

#include <limits.h>

#include "core/memory/memory.h"
#include "store/types/stream/pending_view.h"

struct group *group_add(struct id_tree *groups, struct str name, struct stream_id last_id,
                        int64_t entries_read) {
    struct group *group = names_add(groups, name, sizeof *group);
    group->last_id = last_id;
    group->entries_read = entries_read;
    group->consumers = NAMES_EMPTY;
    group->pending = ID_TREE_OF(struct pending);
    group->by_age = ID_TREE_OF(struct waiting);
    return group;
}

void group_copy(struct id_tree *groups, const struct group *group) {
    struct group *copy = group_add(groups, group->name, group->last_id, group->entries_read);
    struct id_cursor cursor;
    ID_TREE_EACH (struct name_slot, slot, &group->consumers, STREAM_ID_MIN, &cursor) {
        const struct consumer *consumer = slot->record;
        group_add_consumer(copy, consumer->name, consumer->seen_ms)->active_ms = consumer->active_ms;
    }
    GROUP_EACH_PENDING (pending, group, STREAM_ID_MIN, &cursor) {
        struct consumer *owner = pending->owner ? names_find(&copy->consumers, pending->owner->name) : NULL;
        copy->turns = pending->turn;
        group_assign(copy, pending->id, owner, pending->delivered_ms, pending->deliveries);
    }
    copy->turns = group->turns;
}

static bool empty_consumer(void *consumer, int *budget) {
    return id_tree_free_some(&((struct consumer *)consumer)->pending, budget);
}

static void free_first_departed(struct group *group) {
    struct consumer *consumer = group->departed;
    group->departed = consumer->next_departed;
    mem_free(consumer);
}

bool group_empty_some(void *group, int *budget) {
    struct group *g = group;
    if (g->view) pending_view_inherit(g->view);
    for (; g->departed; free_first_departed(g))
        if (!empty_consumer(g->departed, budget)) return false;
    return id_tree_free_some(&g->pending, budget) && id_tree_free_some(&g->by_age, budget) &&
           names_free_some(&g->consumers, empty_consumer, budget);
}

struct consumer *group_add_consumer(struct group *group, struct str name, int64_t now_ms) {
    struct consumer *consumer = names_add(&group->consumers, name, sizeof *consumer);
    consumer->pending = ID_TREE_OF(struct stream_id);
    consumer->seen_ms = now_ms;
    consumer->active_ms = NEVER_ACTIVE;
    return consumer;
}

void group_remove_consumer(struct group *group, struct consumer *consumer) {
    names_remove(&group->consumers, consumer->name);
    consumer->has_departed = true;
    consumer->next_departed = group->departed;
    group->departed = consumer;
    group->departed_entries += consumer->pending.count;
}

const struct pending *group_seek_pending(const struct group *group, struct stream_id from,
                                         struct id_cursor *cursor) {
    const struct pending *pending =
        group_pending_count(group) ? id_tree_seek(&group->pending, from, cursor) : NULL;
    return group_hides(group, pending) ? group_next_pending(group, cursor) : pending;
}

const struct pending *group_last_pending(const struct group *group) {
    struct id_cursor cursor;
    const struct pending *pending = id_tree_seek_back(&group->pending, STREAM_ID_MAX, &cursor);
    while (group_hides(group, pending)) pending = id_cursor_prev(&cursor);
    return pending;
}

static const struct pending *entry_of(const struct group *group, const struct stream_id *id) {
    return id ? group_find_pending(group, *id) : NULL;
}

const struct pending *group_seek_owned(const struct group *group, const struct consumer *owner,
                                       struct stream_id from, struct id_cursor *cursor) {
    return owner ? entry_of(group, id_tree_seek(&owner->pending, from, cursor))
                 : group_seek_pending(group, from, cursor);
}

const struct pending *group_next_owned(const struct group *group, const struct consumer *owner,
                                       struct id_cursor *cursor) {
    return owner ? entry_of(group, id_cursor_next(cursor)) : group_next_pending(group, cursor);
}

static struct stream_id rank_of(const struct pending *pending) {
    return (struct stream_id){pending->owner ? (uint64_t)MAX(pending->delivered_ms, 0) + 1 : 0,
                              pending->turn};
}

static void add_by_age(struct group *group, const struct pending *pending) {
    struct waiting *waiting = id_tree_put(&group->by_age, rank_of(pending), NULL);
    waiting->id = pending->id;
}

static void disown(struct group *group, const struct pending *pending) {
    group->departed_entries -= group_hides(group, pending);
    if (pending->owner)
        id_tree_remove(&pending->owner->pending, pending->id, NULL);
    else
        group->released--;
}

void group_assign(struct group *group, struct stream_id id, struct consumer *owner, int64_t delivered_ms,
                  int64_t deliveries) {
    if (UNLIKELY(group->view)) pending_view_keep(group->view, id);
    bool added;
    struct pending *pending = id_tree_put(&group->pending, id, &added);
    if (!added && group->tracks_age) id_tree_remove(&group->by_age, rank_of(pending), NULL);
    if (added || pending->owner != owner) {
        if (!added) disown(group, pending);
        if (owner)
            id_tree_put(&owner->pending, id, NULL);
        else
            group->released++;
    }
    *pending = (struct pending){id, owner, owner ? delivered_ms : 0, deliveries, group->turns++};
    if (group->tracks_age) add_by_age(group, pending);
}

bool group_acknowledge(struct group *group, struct stream_id id) {
    if (UNLIKELY(group->view)) pending_view_keep(group->view, id);
    struct pending pending;
    if (!id_tree_remove(&group->pending, id, &pending)) return false;
    if (group->tracks_age) id_tree_remove(&group->by_age, rank_of(&pending), NULL);
    disown(group, &pending);
    return !group_hides(group, &pending);
}

bool group_purge_some(struct group *group, int *budget) {
    for (; group->departed && *budget > 0; --*budget) {
        const struct stream_id *id = id_tree_first(&group->departed->pending);
        if (id)
            group_acknowledge(group, *id);
        else
            free_first_departed(group);
    }
    return !group->departed;
}

const struct id_tree *group_by_age(struct group *group) {
    while (!group_purge_some(group, &(int){INT_MAX})) continue;
    if (!group->tracks_age) {
        struct id_cursor cursor;
        ID_TREE_EACH (struct pending, pending, &group->pending, STREAM_ID_MIN, &cursor)
            add_by_age(group, pending);
        group->tracks_age = true;
    }
    return &group->by_age;
}
