/* A group's pending entries as they were at one moment, to be read a few at a time, in order, while the group
 * changes or is destroyed. A group has one at most. */
#pragma once

#include "store/types/stream/group.h"

struct pending_view {
    struct group *group;      /* NULL once it is destroyed, or all is read. */
    struct id_tree inherited; /* The entries of a destroyed group. */
    struct id_tree originals; /* What the unread entries that have changed were before. */
    struct stream_id next, last;
    bool is_read;
};

/* The group has pending entries. */
struct pending_view *pending_view_open(struct group *group);
/* Reads `most` at most, and may read none before the end. Their owners may have been freed, and entries of
 * consumers that had departed are among them. */
size_t pending_view_read(struct pending_view *view, struct pending *into, size_t most);
/* Once it is read. Frees while *budget lasts, and returns true when the view is gone. */
bool pending_view_close_some(struct pending_view *view, int *budget);

/* The group's side: before an entry is added, changed or removed, and before the group is emptied. */
void pending_view_keep(struct pending_view *view, struct stream_id id);
void pending_view_inherit(struct pending_view *view);
