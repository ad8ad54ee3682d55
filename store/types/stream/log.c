#include "store/types/stream/log.h"

#include "core/memory/memory.h"

/* A slice. A write frees one itself, which costs less than waking the shard's owner to do it. */
enum { NODES_FREED_AT_ONCE = 1024 };

void log_init(struct stream_log *log) {
    *log = (struct stream_log){.closed = ID_TREE_OF(struct stream_node)};
}

static void add_closed(struct stream_log *log, struct stream_node node) {
    *(struct stream_node *)id_tree_put(&log->closed, node.first_id, NULL) = node;
}

void log_copy(struct stream_log *to, const struct stream_log *from) {
    log_init(to);
    to->length = from->length;
    to->first_id = from->first_id;
    struct id_cursor cursor;
    ID_TREE_EACH (struct stream_node, node, &from->closed, from->floor, &cursor)
        add_closed(to, node_copy(node));
    if (from->tail.block) to->tail = node_copy(&from->tail);
}

/* The tail is never lent, so that appending need not ask. */
struct stream_node *log_lend_nodes(struct stream_log *log) {
    enum { AHEAD = 16 };
    struct stream_node *nodes = mem_alloc(log_node_count(log) * sizeof *nodes);
    size_t count = 0;
    struct id_cursor cursor;
    ID_TREE_EACH (struct stream_node, node, &log->closed, log->floor, &cursor) nodes[count++] = *node;
    if (log->tail.block) {
        nodes[count] = node_copy(&log->tail);
        nodes[count++].block->left = true;
    }
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count) PREFETCH(nodes[i + AHEAD].block);
        nodes[i].block->lent = true;
    }
    return nodes;
}

void log_return_node(const struct stream_node *node) {
    node->block->lent = false;
    if (node->block->left) node_free(node);
}

bool log_free_dropped(struct stream_log *log) {
    for (size_t budget = NODES_FREED_AT_ONCE; log->dropped && budget;) {
        size_t count = MIN(log->dropped, budget);
        const struct stream_node *nodes = id_tree_first_few(&log->closed, &count);
        for (size_t i = 0; i < count; i++) PREFETCH(nodes[i].block);
        for (size_t i = 0; i < count; i++) node_free(&nodes[i]);
        id_tree_remove_first_few(&log->closed, count);
        log->dropped -= count;
        budget -= count;
    }
    if (!log->dropped) log->floor = STREAM_ID_MIN;
    return !log->dropped;
}

bool log_free_some(struct stream_log *log) {
    mem_free(log->tail.block);
    log->tail.block = NULL;
    log->dropped = log->closed.count;
    return log_free_dropped(log);
}

static void append(struct stream_log *log, struct stream_id id, struct entry_words words, bool starts_node,
                   struct node_limits limits) {
    if (starts_node) {
        if (log->tail.block) add_closed(log, node_close(&log->tail));
        node_start(&log->tail, id, words, limits);
        log_free_dropped(log);
    }
    node_append(&log->tail, id, words);
}

static void count_live(struct stream_log *log, struct stream_id id) {
    if (!log->length++) log->first_id = id;
}

void log_append(struct stream_log *log, struct stream_id id, struct entry_words words,
                struct node_limits limits) {
    append(log, id, words, !log->tail.block || !node_has_room(&log->tail, words, limits), limits);
    count_live(log, id);
}

void log_restore(struct stream_log *log, struct stream_id id, struct entry_words words, bool starts_node,
                 bool deleted, struct node_limits limits) {
    starts_node =
        starts_node || !log->tail.block || !node_has_room(&log->tail, words, (struct node_limits){0});
    append(log, id, words, starts_node, limits);
    if (deleted)
        node_delete(&log->tail, log->tail.block->count - 1);
    else
        count_live(log, id);
}

static struct stream_node *tail_of(const struct stream_log *log) {
    return log->tail.block ? (struct stream_node *)&log->tail : NULL;
}

static struct stream_node *unless_dropped(const struct stream_log *log, struct stream_node *node) {
    return node && !id_less(node->first_id, log->floor) ? node : NULL;
}

struct stream_node *log_node_of(const struct stream_log *log, struct stream_id id, struct id_cursor *place) {
    if (log->closed.count == log->dropped || !id_less(id, log->tail.first_id)) return tail_of(log);
    struct stream_node *node = unless_dropped(log, id_tree_seek_back(&log->closed, id, place));
    return node ? node : id_tree_seek(&log->closed, log->floor, place);
}

void log_seek(const struct stream_log *log, struct stream_id id, struct log_cursor *cursor) {
    cursor->log = log;
    cursor->node = log_node_of(log, id, &cursor->place);
    cursor->index = cursor->node ? node_search(cursor->node, id) : 0;
}

void log_seek_back(const struct stream_log *log, struct stream_id id, struct log_cursor *cursor) {
    log_seek(log, id_is_max(id) ? id : id_after(id), cursor);
    if (id_is_max(id) && cursor->node) cursor->index = cursor->node->block->count;
}

void log_next_node(struct log_cursor *cursor) {
    if (cursor->node == &cursor->log->tail) {
        cursor->node = NULL;
        return;
    }
    cursor->node = id_cursor_next(&cursor->place);
    if (!cursor->node) cursor->node = tail_of(cursor->log);
    cursor->index = 0;
}

void log_prev_node(struct log_cursor *cursor) {
    const struct stream_log *log = cursor->log;
    cursor->node = unless_dropped(log, cursor->node == &log->tail
                                           ? id_tree_seek_back(&log->closed, STREAM_ID_MAX, &cursor->place)
                                           : id_cursor_prev(&cursor->place));
    if (cursor->node) cursor->index = cursor->node->block->count;
}

static bool find(const struct stream_log *log, struct stream_id id, struct log_cursor *cursor,
                 struct stream_entry *entry) {
    log_seek(log, id, cursor);
    if (!cursor->node || cursor->index == cursor->node->block->count) return false;
    node_read(cursor->node, cursor->index, entry);
    return !entry->deleted && id_equal(entry->id, id);
}

bool log_find(const struct stream_log *log, struct stream_id id, struct stream_entry *entry) {
    struct log_cursor cursor;
    return find(log, id, &cursor, entry);
}

bool log_last(const struct stream_log *log, struct stream_entry *entry) {
    struct log_cursor cursor;
    log_seek_back(log, STREAM_ID_MAX, &cursor);
    return log_prev(&cursor, entry);
}

void log_remove_node(struct stream_log *log, struct stream_node *node) {
    node_free(node);
    if (node != &log->tail) {
        id_tree_remove(&log->closed, node->first_id, NULL);
    } else if (log->closed.count == log->dropped) {
        log->tail = (struct stream_node){0};
    } else {
        const struct stream_node *last = id_tree_last(&log->closed);
        id_tree_remove(&log->closed, last->first_id, &log->tail);
        node_make_writable(&log->tail);
    }
}

/* `kept` is the first node to stay, or NULL. It has `node_count` nodes before it. */
void log_drop_before(struct stream_log *log, const struct stream_node *kept, size_t node_count) {
    if (!node_count) return;
    log->floor = kept ? kept->first_id : log->tail.first_id;
    log->dropped += node_count - !kept;
    if (!kept) log_remove_node(log, &log->tail);
    log_free_dropped(log);
}

void log_settle(struct stream_log *log) {
    struct log_cursor cursor;
    struct stream_entry first;
    log_seek(log, STREAM_ID_MIN, &cursor);
    log->first_id = log_next(&cursor, &first) ? first.id : STREAM_ID_MIN;
}

bool log_delete(struct stream_log *log, struct stream_id id) {
    struct log_cursor cursor;
    struct stream_entry entry;
    if (!find(log, id, &cursor, &entry)) return false;
    node_delete(cursor.node, cursor.index);
    log->length--;
    if (!cursor.node->live) log_remove_node(log, cursor.node);
    if (id_equal(id, log->first_id)) log_settle(log);
    return true;
}

void log_cut_after(struct stream_log *log, struct stream_id id) {
    while (log->tail.block && id_less(id, log->tail.first_id)) log_remove_node(log, &log->tail);
    if (log->tail.block) node_cut_after(&log->tail, id);
    /* A new node must not land among the dropped ones. */
    while (id_less(id, log->floor)) log_free_dropped(log);
}
