/* The ordered index under everything in a stream: a B+ tree of equal-sized items, each of which begins
 * with a struct stream_id, its key.
 *
 * It is shaped for queues. Adding at the end leaves leaves full, removing from the front moves nothing,
 * and a tree of a few items is one small block. Adding or removing invalidates items and cursors. */
#pragma once

#include "store/types/stream/id.h"

struct id_tree {
    void *root;
    size_t count;
    uint32_t height; /* Levels above the leaves. */
    uint32_t item_size;
};

#define ID_TREE_OF(type) ((struct id_tree){.item_size = sizeof(type)})

struct id_leaf {
    struct id_leaf *prev, *next;
    uint16_t begin, end, capacity; /* Items lie in [begin, end), which is never empty. */
    uint16_t item_size;
    char items[];
};

struct id_cursor {
    struct id_leaf *leaf;
    unsigned index;
};

/* Finds or adds the item. All but the key of a new one is uninitialised. */
void *id_tree_put(struct id_tree *tree, struct stream_id id, bool *added);
/* NULL if absent. */
void *id_tree_find(const struct id_tree *tree, struct stream_id id);
/* False if absent. Otherwise copies the item to `removed`, if that is given. */
bool id_tree_remove(struct id_tree *tree, struct stream_id id, void *removed);
/* The first item at or after `id`, and the last at or before it. NULL if there is none. */
void *id_tree_seek(const struct id_tree *tree, struct stream_id id, struct id_cursor *cursor);
void *id_tree_seek_back(const struct id_tree *tree, struct stream_id id, struct id_cursor *cursor);
void *id_tree_first(const struct id_tree *tree);
void *id_tree_last(const struct id_tree *tree);
/* The first items of a tree that is not empty. It lowers *count to as many as lie side by side, and the
 * second removes no more than those. */
void *id_tree_first_few(const struct id_tree *tree, size_t *count);
void id_tree_remove_first_few(struct id_tree *tree, size_t count);
/* Starts loading the leaf in which `id` belongs. */
void id_tree_prefetch(const struct id_tree *tree, struct stream_id id);
/* Frees leaves, one for each unit that it takes from *budget. True once the tree is empty. */
bool id_tree_free_some(struct id_tree *tree, int *budget);

static inline void *id_leaf_item(const struct id_leaf *leaf, unsigned index) {
    return (char *)leaf->items + (size_t)index * leaf->item_size;
}

/* Both return NULL past the end, and the cursor is then spent. */
static inline void *id_cursor_next(struct id_cursor *cursor) {
    if (++cursor->index == cursor->leaf->end) {
        cursor->leaf = cursor->leaf->next;
        if (!cursor->leaf) return NULL;
        cursor->index = cursor->leaf->begin;
    }
    return id_leaf_item(cursor->leaf, cursor->index);
}

static inline void *id_cursor_prev(struct id_cursor *cursor) {
    if (cursor->index == cursor->leaf->begin) {
        cursor->leaf = cursor->leaf->prev;
        if (!cursor->leaf) return NULL;
        cursor->index = cursor->leaf->end;
    }
    return id_leaf_item(cursor->leaf, --cursor->index);
}

/* Declares `item`, a pointer to `type`, and runs it over the items from the key `from` on. */
#define ID_TREE_EACH(type, item, tree, from, cursor)                                                         \
    for (__typeof__(type) *(item) = id_tree_seek(tree, from, cursor); (item); (item) = id_cursor_next(cursor))
