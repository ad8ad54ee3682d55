#include "store/types/stream/id_tree.h"

#include "core/memory/memory.h"

enum { LEAF_BYTES = 2048, FANOUT = 63, HEIGHT_MAX = 16 };

/* Nothing under children[i] is below lows[i]. lows[0] is not kept up to date. */
struct branch {
    unsigned count;
    struct stream_id lows[FANOUT];
    void *children[FANOUT];
};

/* The way down to a leaf. Level 0 is its parent. */
struct path {
    struct branch *branches[HEIGHT_MAX];
    unsigned taken[HEIGHT_MAX];
};

static struct stream_id key_at(const struct id_leaf *leaf, unsigned index) {
    return *(const struct stream_id *)id_leaf_item(leaf, index);
}

static unsigned leaf_count(const struct id_leaf *leaf) { return leaf->end - leaf->begin; }

/* The last of `count` keys that is at or before `id`, or else the first. Queues work at their ends, so
 * those are tried first. */
static ALWAYS_INLINE unsigned last_not_after(const void *keys, size_t stride, unsigned count,
                                             struct stream_id id) {
#define KEY(index) (*(const struct stream_id *)((const char *)keys + (index)*stride))
    if (count == 1 || !id_less(id, KEY(count - 1))) return count - 1;
    if (id_less(id, KEY(1))) return 0;
    /* Each probe waits for the one before, so the lines are asked for together (bench/run: XACK). */
    for (size_t offset = CACHE_LINE; offset < count * stride; offset += CACHE_LINE)
        PREFETCH((const char *)keys + offset);
    unsigned low = 1;
    for (unsigned span = count - 2; span > 1; span -= span / 2)
        low += span / 2 & (id_less(id, KEY(low + span / 2)) - 1U); /* A branch would be a coin toss. */
    return low;
#undef KEY
}

static ALWAYS_INLINE struct id_leaf *descend(const struct id_tree *tree, struct stream_id id,
                                             struct path *path) {
    void *at = tree->root;
    for (unsigned level = tree->height; level--;) {
        struct branch *branch = at;
        unsigned child = last_not_after(branch->lows, sizeof id, branch->count, id);
        if (path) {
            path->branches[level] = branch;
            path->taken[level] = child;
        }
        at = branch->children[child];
    }
    return at;
}

/* The index at which `id` is or would go. */
static ALWAYS_INLINE unsigned place_in(const struct id_leaf *leaf, struct stream_id id, bool *found) {
    unsigned index =
        leaf->begin + last_not_after(id_leaf_item(leaf, leaf->begin), leaf->item_size, leaf_count(leaf), id);
    *found = id_equal(key_at(leaf, index), id);
    return index + id_less(key_at(leaf, index), id);
}

static void move_items(struct id_leaf *to, unsigned to_index, const struct id_leaf *from, unsigned from_index,
                       unsigned count) {
    if (count)
        memmove(id_leaf_item(to, to_index), id_leaf_item(from, from_index), (size_t)count * to->item_size);
}

static void move_children(struct branch *to, unsigned to_index, const struct branch *from,
                          unsigned from_index, unsigned count) {
    memmove(to->lows + to_index, from->lows + from_index, count * sizeof to->lows[0]);
    memmove(to->children + to_index, from->children + from_index, count * sizeof to->children[0]);
}

static void leaf_pack(struct id_leaf *leaf) {
    move_items(leaf, 0, leaf, leaf->begin, leaf_count(leaf));
    leaf->end -= leaf->begin;
    leaf->begin = 0;
}

static unsigned full_capacity(const struct id_tree *tree) {
    return (LEAF_BYTES - sizeof(struct id_leaf)) / tree->item_size;
}

static struct id_leaf *leaf_new(const struct id_tree *tree, unsigned capacity) {
    struct id_leaf *leaf = mem_alloc(sizeof *leaf + (size_t)capacity * tree->item_size);
    *leaf = (struct id_leaf){.capacity = (uint16_t)capacity, .item_size = (uint16_t)tree->item_size};
    return leaf;
}

/* Links `child` just after the leaf at the end of the path, splitting full branches on the way up. */
static void link_child(struct id_tree *tree, const struct path *path, struct stream_id low, void *child,
                       bool at_end) {
    for (unsigned level = 0; level < tree->height; level++) {
        struct branch *branch = path->branches[level], *right = NULL;
        unsigned index = path->taken[level] + 1;
        if (branch->count == FANOUT) {
            unsigned kept = at_end ? FANOUT - 1 : FANOUT / 2;
            right = mem_alloc(sizeof *right);
            right->count = FANOUT - kept;
            move_children(right, 0, branch, kept, right->count);
            branch->count = kept;
            if (index > kept) {
                branch = right;
                index -= kept;
            }
        }
        move_children(branch, index + 1, branch, index, branch->count++ - index);
        branch->lows[index] = low;
        branch->children[index] = child;
        if (!right) return;
        low = right->lows[0];
        child = right;
    }
    ASSERT(tree->height < HEIGHT_MAX);
    struct branch *root = mem_alloc(sizeof *root);
    *root = (struct branch){.count = 2, .lows = {{0}, low}, .children = {tree->root, child}};
    tree->root = root;
    tree->height++;
}

/* The leaf is full. Returns the one that now has room for `id`, and adjusts *index to it. */
static struct id_leaf *make_room(struct id_tree *tree, const struct path *path, struct id_leaf *leaf,
                                 unsigned *index, struct stream_id id) {
    if (leaf->capacity < full_capacity(tree)) {
        leaf->capacity = (uint16_t)MIN(2U * leaf->capacity, full_capacity(tree));
        return tree->root = mem_realloc(leaf, sizeof *leaf + (size_t)leaf->capacity * tree->item_size);
    }
    bool at_end = *index == leaf->end && !leaf->next;
    unsigned kept = at_end ? leaf->end : leaf->end / 2;
    struct id_leaf *right = leaf_new(tree, leaf->capacity);
    right->end = (uint16_t)(leaf->end - kept);
    move_items(right, 0, leaf, kept, right->end);
    leaf->end = (uint16_t)kept;
    right->prev = leaf;
    right->next = leaf->next;
    if (leaf->next) leaf->next->prev = right;
    leaf->next = right;
    link_child(tree, path, at_end ? id : key_at(right, 0), right, at_end);
    if (!at_end && *index <= kept) return leaf;
    *index -= kept;
    return right;
}

void *id_tree_put(struct id_tree *tree, struct stream_id id, bool *added) {
    struct path path;
    struct id_leaf *leaf;
    unsigned index = 0;
    bool found = false;
    if (tree->root) {
        leaf = descend(tree, id, &path);
        index = place_in(leaf, id, &found);
    } else {
        leaf = tree->root = leaf_new(tree, 1);
    }
    if (added) *added = !found;
    if (found) return id_leaf_item(leaf, index);

    if (leaf->end == leaf->capacity) {
        index -= leaf->begin;
        if (leaf->begin)
            leaf_pack(leaf);
        else
            leaf = make_room(tree, &path, leaf, &index, id);
    }
    move_items(leaf, index + 1, leaf, index, leaf->end++ - index);
    tree->count++;
    return memcpy(id_leaf_item(leaf, index), &id, sizeof id);
}

/* Frees the leaf at the end of the path, and the branches that this leaves empty or needless. */
static void drop_leaf(struct id_tree *tree, const struct path *path, struct id_leaf *leaf) {
    if (leaf->prev) leaf->prev->next = leaf->next;
    if (leaf->next) leaf->next->prev = leaf->prev;
    mem_free(leaf);
    if (!tree->height) tree->root = NULL;
    for (unsigned level = 0; level < tree->height; level++) {
        struct branch *branch = path->branches[level];
        unsigned index = path->taken[level];
        move_children(branch, index, branch, index + 1, --branch->count - index);
        if (branch->count) break;
        mem_free(branch);
    }
    for (struct branch *root; tree->height && (root = tree->root)->count == 1; tree->height--) {
        tree->root = root->children[0];
        mem_free(root);
    }
}

/* Joins a sparse leaf with a sibling, so that a few stragglers do not pin a leaf each. */
static void merge_if_possible(struct id_tree *tree, struct path *path, struct id_leaf *leaf) {
    unsigned room = leaf->capacity * 3U / 4 - leaf_count(leaf);
    if (path->taken[0] == 0 || leaf_count(leaf->prev) > room) {
        if (path->taken[0] + 1 == path->branches[0]->count || leaf_count(leaf->next) > room) return;
        path->taken[0]++;
        leaf = leaf->next;
    }
    struct id_leaf *left = leaf->prev;
    leaf_pack(left);
    move_items(left, left->end, leaf, leaf->begin, leaf_count(leaf));
    left->end += leaf_count(leaf);
    drop_leaf(tree, path, leaf);
}

bool id_tree_remove(struct id_tree *tree, struct stream_id id, void *removed) {
    if (!tree->root) return false;
    struct path path;
    bool found;
    struct id_leaf *leaf = descend(tree, id, &path);
    unsigned index = place_in(leaf, id, &found);
    if (!found) return false;
    if (removed) copy_bytes(removed, id_leaf_item(leaf, index), leaf->item_size);

    if (index - leaf->begin < leaf->end - index) {
        move_items(leaf, leaf->begin + 1, leaf, leaf->begin, index - leaf->begin);
        leaf->begin++;
    } else {
        move_items(leaf, index, leaf, index + 1, --leaf->end - index);
    }
    tree->count--;
    if (!leaf_count(leaf))
        drop_leaf(tree, &path, leaf);
    else if (tree->height && leaf_count(leaf) < leaf->capacity / 4U)
        merge_if_possible(tree, &path, leaf);
    return true;
}

void *id_tree_find(const struct id_tree *tree, struct stream_id id) {
    if (!tree->root) return NULL;
    bool found;
    struct id_leaf *leaf = descend(tree, id, NULL);
    unsigned index = place_in(leaf, id, &found);
    return found ? id_leaf_item(leaf, index) : NULL;
}

void *id_tree_seek(const struct id_tree *tree, struct stream_id id, struct id_cursor *cursor) {
    if (!tree->root) return NULL;
    bool found;
    cursor->leaf = descend(tree, id, NULL);
    cursor->index = place_in(cursor->leaf, id, &found) - 1;
    return id_cursor_next(cursor);
}

void *id_tree_seek_back(const struct id_tree *tree, struct stream_id id, struct id_cursor *cursor) {
    if (!tree->root) return NULL;
    bool found;
    cursor->leaf = descend(tree, id, NULL);
    cursor->index = place_in(cursor->leaf, id, &found);
    cursor->index += found;
    return id_cursor_prev(cursor);
}

void *id_tree_first(const struct id_tree *tree) {
    return id_tree_seek(tree, STREAM_ID_MIN, &(struct id_cursor){0});
}

void *id_tree_last(const struct id_tree *tree) {
    return id_tree_seek_back(tree, STREAM_ID_MAX, &(struct id_cursor){0});
}

void *id_tree_first_few(const struct id_tree *tree, size_t *count) {
    const struct id_leaf *leaf = descend(tree, STREAM_ID_MIN, NULL);
    *count = MIN(*count, (size_t)leaf_count(leaf));
    return id_leaf_item(leaf, leaf->begin);
}

void id_tree_remove_first_few(struct id_tree *tree, size_t count) {
    struct path path;
    struct id_leaf *leaf = descend(tree, STREAM_ID_MIN, &path);
    leaf->begin += (uint16_t)count;
    tree->count -= count;
    if (!leaf_count(leaf)) drop_leaf(tree, &path, leaf);
}

void id_tree_prefetch(const struct id_tree *tree, struct stream_id id) {
    const char *leaf = (const char *)descend(tree, id, NULL);
    size_t size = tree->height ? LEAF_BYTES : tree->count * tree->item_size;
    for (size_t offset = 0; offset < size; offset += CACHE_LINE) PREFETCH(leaf + offset);
}

bool id_tree_free_some(struct id_tree *tree, int *budget) {
    for (; tree->root && *budget > 0; --*budget) {
        struct path path;
        struct id_leaf *leaf = descend(tree, STREAM_ID_MAX, &path);
        tree->count -= leaf_count(leaf);
        drop_leaf(tree, &path, leaf);
    }
    return !tree->root;
}
