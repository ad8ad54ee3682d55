/* A stream's entries in order of id: an index of closed nodes, and the last node beside it.
 *
 * Trimming drops nodes by raising a floor in the index. They are freed afterwards, in slices. */
#pragma once

#include "store/types/stream/id_tree.h"
#include "store/types/stream/node.h"

struct stream_log {
    struct stream_node tail; /* It has a block unless there is no node at all. */
    uint64_t length;
    struct stream_id first_id; /* Of the first live entry; 0-0 if there is none. */
    struct id_tree closed;
    struct stream_id floor;
    size_t dropped; /* Nodes below the floor. */
};

/* Any write to the log invalidates it. */
struct log_cursor {
    const struct stream_log *log;
    struct stream_node *node; /* NULL past either end. */
    struct id_cursor place;
    uint32_t index; /* It stands before this entry of the node. */
};

void log_init(struct stream_log *log);
void log_copy(struct stream_log *to, const struct stream_log *from);
/* Lends all log_node_count() nodes, in order, in an array for mem_free(). Each stays as it is, whatever
 * becomes of the log, until it is returned. There is one borrower at a time. */
struct stream_node *log_lend_nodes(struct stream_log *log);
void log_return_node(const struct stream_node *node);
/* Both free a slice of nodes, and return true when they have finished. */
bool log_free_dropped(struct stream_log *log);
bool log_free_some(struct stream_log *log);

/* `id` is above every id in the log, deleted or not. */
void log_append(struct stream_log *log, struct stream_id id, struct entry_words words,
                struct node_limits limits);
/* The same for a loader, which says where nodes begin and may bring deleted entries along. */
void log_restore(struct stream_log *log, struct stream_id id, struct entry_words words, bool starts_node,
                 bool deleted, struct node_limits limits);
/* False if there is no such live entry. */
bool log_delete(struct stream_log *log, struct stream_id id);
/* Forgets the deleted entries after `id`, so that their ids can be used again. No live one is there. */
void log_cut_after(struct stream_log *log, struct stream_id id);

/* Stands before the first entry at or after `id`, or after the last at or before it. */
void log_seek(const struct stream_log *log, struct stream_id id, struct log_cursor *cursor);
void log_seek_back(const struct stream_log *log, struct stream_id id, struct log_cursor *cursor);
/* Moves to the start of the next node, or to the end of the one before. A codec walks the nodes from
 * log_seek(STREAM_ID_MIN) and reads each with node_read(). */
void log_next_node(struct log_cursor *cursor);
void log_prev_node(struct log_cursor *cursor);
/* The node in which `id` belongs, or else the first. NULL if there is none. */
struct stream_node *log_node_of(const struct stream_log *log, struct stream_id id, struct id_cursor *place);
/* Both are false if there is no such live entry. */
bool log_find(const struct stream_log *log, struct stream_id id, struct stream_entry *entry);
bool log_last(const struct stream_log *log, struct stream_entry *entry);

/* For trimming. It may also delete with node_delete() and lower the length, and ends with log_settle(). */
void log_drop_before(struct stream_log *log, const struct stream_node *kept, size_t node_count);
void log_remove_node(struct stream_log *log, struct stream_node *node);
void log_settle(struct stream_log *log);

static inline size_t log_node_count(const struct stream_log *log) {
    return log->closed.count - log->dropped + (log->tail.block != NULL);
}

/* Both skip deleted entries, and return false at the end. */
static inline bool log_next(struct log_cursor *cursor, struct stream_entry *entry) {
    for (; cursor->node; log_next_node(cursor))
        while (cursor->index < cursor->node->block->count) {
            node_read(cursor->node, cursor->index++, entry);
            if (!entry->deleted) return true;
        }
    return false;
}

static inline bool log_prev(struct log_cursor *cursor, struct stream_entry *entry) {
    for (; cursor->node; log_prev_node(cursor))
        while (cursor->index > cursor->node->block->first_live) {
            node_read(cursor->node, --cursor->index, entry);
            if (!entry->deleted) return true;
        }
    return false;
}
