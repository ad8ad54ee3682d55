/* A consumer group: how far it has read, its consumers, and the entries delivered but not acknowledged. */
#pragma once

#include "store/types/stream/names.h"

enum { ENTRIES_READ_UNKNOWN = -1, NEVER_ACTIVE = -1 };

struct consumer {
    struct str name;
    struct id_tree pending; /* Of struct stream_id. */
    int64_t seen_ms, active_ms;
    bool has_departed; /* It is deleted, and so are its entries, which wait for group_purge_some(). */
    struct consumer *next_departed;
};

struct pending {
    struct stream_id id;
    struct consumer *owner; /* NULL once released, and delivered_ms is then 0. */
    int64_t delivered_ms;
    int64_t deliveries;
    uint64_t turn; /* Orders those that were delivered in the same millisecond, or released. */
};

struct waiting {
    struct stream_id rank;
    struct stream_id id;
};

struct group {
    struct str name;
    struct stream_id last_id;
    int64_t entries_read;
    struct id_tree consumers; /* Names. */
    struct id_tree pending;   /* Of struct pending. Read it through the functions below. */
    struct id_tree by_age;    /* Of struct waiting. Kept only once group_by_age() has asked for it. */
    bool tracks_age;
    size_t released;
    uint64_t turns;
    struct consumer *departed;
    size_t departed_entries;
    struct pending_view *view;
    bool awaits_purge;
    struct group *next; /* Among its stream's groups that await a purge, or that are destroyed. */
};

/* The name is not among `groups`. */
struct group *group_add(struct id_tree *groups, struct str name, struct stream_id last_id,
                        int64_t entries_read);
void group_copy(struct id_tree *groups, const struct group *group);
/* Frees what a struct group holds, while *budget lasts. True once only its own block is left. */
bool group_empty_some(void *group, int *budget);

struct consumer *group_add_consumer(struct group *group, struct str name, int64_t now_ms);
/* Its pending entries go with it, but stay in memory, unseen, until they are purged. */
void group_remove_consumer(struct group *group, struct consumer *consumer);
/* Works while *budget lasts. True once no departed consumer is left. */
bool group_purge_some(struct group *group, int *budget);

/* Makes the entry pending, whether or not it was, as the latest of its millisecond. No owner releases it.
 * A loader calls this too, for released entries in the order of their release. */
void group_assign(struct group *group, struct stream_id id, struct consumer *owner, int64_t delivered_ms,
                  int64_t deliveries);
/* False if it was not pending. */
bool group_acknowledge(struct group *group, struct stream_id id);
/* The pending entries as struct waiting: the released ones first, then from the longest idle on. It finishes
 * any purge. */
const struct id_tree *group_by_age(struct group *group);

static inline size_t group_pending_count(const struct group *group) {
    return group->pending.count - group->departed_entries;
}

static inline bool group_hides(const struct group *group, const struct pending *pending) {
    return UNLIKELY(group->departed) && pending && pending->owner && pending->owner->has_departed;
}

/* These four return NULL if there is none. */
static inline const struct pending *group_find_pending(const struct group *group, struct stream_id id) {
    const struct pending *pending = id_tree_find(&group->pending, id);
    return group_hides(group, pending) ? NULL : pending;
}

static inline const struct pending *group_next_pending(const struct group *group, struct id_cursor *cursor) {
    const struct pending *pending = id_cursor_next(cursor);
    while (group_hides(group, pending)) pending = id_cursor_next(cursor);
    return pending;
}

const struct pending *group_seek_pending(const struct group *group, struct stream_id from,
                                         struct id_cursor *cursor);
const struct pending *group_last_pending(const struct group *group);

#define GROUP_EACH_PENDING(item, group, from, cursor)                                                        \
    for (const struct pending *(item) = group_seek_pending(group, from, cursor); (item);                     \
         (item) = group_next_pending(group, cursor))

/* The same over one consumer's entries, or over all if `owner` is NULL. */
const struct pending *group_seek_owned(const struct group *group, const struct consumer *owner,
                                       struct stream_id from, struct id_cursor *cursor);
const struct pending *group_next_owned(const struct group *group, const struct consumer *owner,
                                       struct id_cursor *cursor);

#define GROUP_EACH_OWNED(item, group, owner, from, cursor)                                                   \
    for (const struct pending *(item) = group_seek_owned(group, owner, from, cursor); (item);                \
         (item) = group_next_owned(group, owner, cursor))

static inline bool pending_idle_for(const struct pending *pending, int64_t min_idle_ms, int64_t now_ms) {
    return !pending->owner || !min_idle_ms || now_ms - pending->delivered_ms >= min_idle_ms;
}

/* The count after one more delivery. It sticks at the top, which marks an entry as beyond hope. */
static inline int64_t pending_redelivered(const struct pending *pending) {
    return pending->deliveries + (pending->deliveries < INT64_MAX);
}

static inline struct str pending_owner_name(const struct pending *pending) {
    return pending->owner ? pending->owner->name : STR("");
}
