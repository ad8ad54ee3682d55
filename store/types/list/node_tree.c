#include "store/types/list/node_tree.h"

#include "core/memory/memory.h"

enum { FANOUT = NODE_TREE_FANOUT };

union child {
    struct branch *branch;
    struct packed *node; /* At height 0. */
};

struct branch {
    uint32_t count, height;
    size_t ends[FANOUT]; /* How many elements lie in each child and those before it. */
    union child children[FANOUT];
};

static size_t start_of(const struct branch *b, size_t slot) { return slot ? b->ends[slot - 1] : 0; }
static size_t len_of(const struct branch *b) { return start_of(b, b->count); }

/* The child with this element, or the last one. Counting has no branch to mispredict. */
static size_t slot_of(const struct branch *b, size_t index) {
    size_t slot = 0;
    for (size_t i = 0; i + 1 < b->count; i++) slot += (int64_t)b->ends[i] <= (int64_t)index;
    return slot;
}

static void add_from(struct branch *b, size_t slot, size_t change) {
    for (size_t i = slot, count = b->count; i < count; i++) b->ends[i] += change;
}

static struct branch *branch_new(uint32_t height) {
    struct branch *b = mem_alloc(sizeof *b);
    b->count = 0;
    b->height = height;
    return b;
}

static void put_child(struct branch *b, size_t slot, union child child, size_t len) {
    for (size_t i = b->count++; i > slot; i--) {
        b->children[i] = b->children[i - 1];
        b->ends[i] = b->ends[i - 1] + len;
    }
    b->children[slot] = child;
    b->ends[slot] = start_of(b, slot) + len;
}

/* Its elements have been counted out already, or into the child before it. */
static void drop_child(struct branch *b, size_t slot) {
    b->count--;
    memmove(b->children + slot, b->children + slot + 1, (b->count - slot) * sizeof *b->children);
    memmove(b->ends + slot, b->ends + slot + 1, (b->count - slot) * sizeof *b->ends);
}

/* Moves the children from `slot` on to the end of `to`. */
static void move_children(struct branch *to, struct branch *from, size_t slot) {
    for (size_t i = slot; i < from->count; i++)
        put_child(to, to->count, from->children[i], from->ends[i] - start_of(from, i));
    from->count = (uint32_t)slot;
}

struct packed **node_tree_find(const struct node_tree *tree, size_t index, size_t *first) {
    *first = 0;
    for (struct branch *b = tree->root;;) {
        size_t slot = slot_of(b, index - *first);
        *first += start_of(b, slot);
        if (b->height == 0) return &b->children[slot].node;
        b = b->children[slot].branch;
    }
}

static size_t list_under(const struct branch *b, struct packed **nodes) {
    if (b->height == 0) {
        for (size_t i = 0; nodes && i < b->count; i++) nodes[i] = b->children[i].node;
        return b->count;
    }
    size_t count = 0;
    for (size_t i = 0; i < b->count; i++)
        count += list_under(b->children[i].branch, nodes ? nodes + count : NULL);
    return count;
}

size_t node_tree_list(const struct node_tree *tree, struct packed **nodes) {
    return tree->root ? list_under(tree->root, nodes) : 0;
}

/* Each child that is measured stands for the elements up to the next. */
static double estimate_under(const struct branch *b, size_t (*measure)(const struct packed *node),
                             size_t samples) {
    unsigned taken = (unsigned)MIN(samples, (size_t)b->count), step = (b->count + taken - 1) / taken;
    double sum = 0;
    for (unsigned slot = 0; slot < b->count; slot += step) {
        union child child = b->children[slot];
        double own =
            b->height ? estimate_under(child.branch, measure, samples / taken) : (double)measure(child.node);
        size_t start = start_of(b, slot);
        sum +=
            own * (double)(start_of(b, MIN(slot + step, b->count)) - start) / (double)(b->ends[slot] - start);
    }
    return sum;
}

size_t node_tree_estimate(const struct node_tree *tree, size_t (*measure)(const struct packed *node),
                          size_t samples) {
    return tree->root ? (size_t)estimate_under(tree->root, measure, samples) : 0;
}

void node_tree_recount(struct node_tree *tree, size_t index, ptrdiff_t change) {
    tree->len += (size_t)change;
    for (struct branch *b = tree->root;;) {
        size_t slot = slot_of(b, index);
        index -= start_of(b, slot);
        add_from(b, slot, (size_t)change);
        if (b->height == 0) return;
        b = b->children[slot].branch;
    }
}

/* Returns a new right sibling if there was no room. */
static struct branch *put_or_split(struct branch *b, size_t slot, union child child, size_t len) {
    if (b->count < FANOUT) {
        put_child(b, slot, child, len);
        return NULL;
    }
    /* Lists grow at their ends, and splitting there leaves full branches behind. */
    size_t kept = slot <= 1 || slot == FANOUT ? slot : FANOUT / 2;
    struct branch *right = branch_new(b->height);
    move_children(right, b, kept);
    if (slot < kept || kept == 0)
        put_child(b, slot, child, len);
    else
        put_child(right, slot - kept, child, len);
    return right;
}

static struct branch *insert_below(struct branch *b, size_t boundary, struct packed *node) {
    size_t slot = slot_of(b, boundary);
    if (b->height == 0)
        return put_or_split(b, boundary == len_of(b) ? b->count : slot, (union child){.node = node},
                            node->count);
    struct branch *sibling = insert_below(b->children[slot].branch, boundary - start_of(b, slot), node);
    add_from(b, slot, node->count - (sibling ? len_of(sibling) : 0));
    return sibling ? put_or_split(b, slot + 1, (union child){sibling}, len_of(sibling)) : NULL;
}

void node_tree_insert(struct node_tree *tree, size_t boundary, struct packed *node) {
    if (!tree->root) tree->root = branch_new(0);
    tree->len += node->count;
    struct branch *left = tree->root, *right = insert_below(left, boundary, node);
    if (!right) return;
    tree->root = branch_new(left->height + 1);
    put_child(tree->root, 0, (union child){left}, len_of(left));
    put_child(tree->root, 1, (union child){right}, len_of(right));
}

static void join_if_sparse(struct branch *b, size_t slot) {
    if (slot + 1 >= b->count) return;
    struct branch *left = b->children[slot].branch, *right = b->children[slot + 1].branch;
    if (left->count + right->count > FANOUT * 2 / 3) return;
    move_children(left, right, 0);
    mem_free(right);
    b->ends[slot] = b->ends[slot + 1];
    drop_child(b, slot + 1);
}

static struct packed *take_below(struct branch *b, size_t index, size_t *len) {
    size_t slot = slot_of(b, index);
    union child child = b->children[slot];
    if (b->height == 0) {
        *len = b->ends[slot] - start_of(b, slot);
        add_from(b, slot, 0 - *len);
        drop_child(b, slot);
        return child.node;
    }
    struct packed *node = take_below(child.branch, index - start_of(b, slot), len);
    add_from(b, slot, 0 - *len);
    if (child.branch->count == 0) {
        mem_free(child.branch);
        drop_child(b, slot);
    } else {
        join_if_sparse(b, slot);
        if (slot > 0) join_if_sparse(b, slot - 1);
    }
    return node;
}

static void lower_root(struct node_tree *tree) {
    for (struct branch *b; (b = tree->root) && b->count <= (b->height > 0); mem_free(b))
        tree->root = b->count ? b->children[0].branch : NULL;
}

struct packed *node_tree_take(struct node_tree *tree, size_t index) {
    size_t len;
    struct packed *node = take_below(tree->root, index, &len);
    tree->len -= len;
    lower_root(tree);
    return node;
}

static size_t take_last_below(struct branch *b, struct packed **nodes) {
    if (b->height == 0) {
        size_t count = list_under(b, nodes);
        b->count = 0;
        return count;
    }
    struct branch *last = b->children[b->count - 1].branch;
    size_t count = take_last_below(last, nodes);
    b->ends[b->count - 1] = start_of(b, b->count - 1) + len_of(last);
    if (!last->count) mem_free(b->children[--b->count].branch);
    return count;
}

size_t node_tree_take_last(struct node_tree *tree, struct packed **nodes) {
    size_t count = take_last_below(tree->root, nodes);
    tree->len = len_of(tree->root);
    lower_root(tree);
    return count;
}

static struct branch *copy_under(const struct branch *b, struct packed *(*copy)(const struct packed *node)) {
    struct branch *own = mem_dup(b, sizeof *b);
    for (size_t i = 0; i < b->count; i++)
        if (b->height)
            own->children[i].branch = copy_under(b->children[i].branch, copy);
        else
            own->children[i].node = copy(b->children[i].node);
    return own;
}

struct node_tree node_tree_copy(const struct node_tree *tree,
                                struct packed *(*copy)(const struct packed *node)) {
    return (struct node_tree){tree->root ? copy_under(tree->root, copy) : NULL, tree->len};
}

/* The boundary is strictly inside. Returns the right part. */
static struct branch *split_below(struct branch *b, size_t boundary) {
    size_t slot = slot_of(b, boundary), inside = boundary - start_of(b, slot);
    struct branch *right = branch_new(b->height);
    move_children(right, b, slot + (inside > 0));
    if (inside > 0) {
        struct branch *rest = split_below(b->children[slot].branch, inside);
        put_child(right, 0, (union child){rest}, len_of(rest));
        b->ends[slot] = boundary;
    }
    return right;
}

struct node_tree node_tree_split(struct node_tree *tree, size_t boundary) {
    struct node_tree right = {.len = tree->len - boundary};
    if (right.len == 0) return right;
    right.root = boundary ? split_below(tree->root, boundary) : tree->root;
    *tree = (struct node_tree){boundary ? tree->root : NULL, boundary};
    lower_root(tree);
    lower_root(&right);
    return right;
}

static bool branch_is_sound(const struct branch *b) {
    for (size_t i = 0; i < b->count; i++) {
        union child child = b->children[i];
        if (b->height && (child.branch->height != b->height - 1 || !branch_is_sound(child.branch)))
            return false;
        size_t len = b->height ? len_of(child.branch) : child.node->count;
        if (len == 0 || b->ends[i] != start_of(b, i) + len) return false;
    }
    return b->count > 0;
}

bool node_tree_is_sound(const struct node_tree *tree) {
    return tree->root ? branch_is_sound(tree->root) && len_of(tree->root) == tree->len : tree->len == 0;
}
