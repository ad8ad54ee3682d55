#include "store/types/zset/balance.h"

enum {
    LEAF_NUMBERS = (1 << 24) - 1,
    /* Each step leaves enough slack to pay for the records that it moves. */
    LEAF_WORTH_COMPACTING = LEAF_ROOM / 5, /* Spare bytes. */
    LEAF_WORTH_SHARING = LEAF_ROOM / 4,    /* A sibling's spare bytes. */
    LEAF_USED_MIN = LEAF_ROOM * 3 / 8,
    LEAF_MERGED_MAX = LEAF_ROOM * 7 / 8,
    GUIDE_SLOTS_MIN = GUIDE_SLOTS / 4,
    GUIDE_MERGED_MAX = GUIDE_SLOTS * 3 / 4,
};

struct leaf *balance_new_leaf(struct skiplist *list) {
    uint32_t number = list->first_unused;
    if (number != NO_LEAF_NUMBER) {
        list->first_unused = list->leaves.items[number].next_unused;
    } else {
        if (list->leaves.count == LEAF_NUMBERS) panic("one sorted set has outgrown its 16 GB of leaves");
        number = (uint32_t)list->leaves.count;
        (void)VEC_PUSH(&list->leaves);
    }
    struct leaf *leaf = mem_alloc_lines(LEAF_BYTES);
    list->block_bytes += mem_size(leaf);
    *leaf = (struct leaf){.number = number};
    leaf_clear(leaf);
    return list->leaves.items[number].leaf = leaf;
}

static void free_block(struct skiplist *list, void *block) {
    list->block_bytes -= mem_size(block);
    mem_free(block);
}

static void free_leaf(struct skiplist *list, struct leaf *leaf) {
    list->leaves.items[leaf->number].next_unused = list->first_unused;
    list->first_unused = leaf->number;
    free_block(list, leaf);
}

static struct guide *new_guide(struct skiplist *list, const struct branch *branches, unsigned count) {
    struct guide *guide = mem_alloc_lines(sizeof *guide);
    list->block_bytes += mem_size(guide);
    guide->node = (struct node){0};
    guide_fill(guide, branches, count);
    return guide;
}

static uint32_t size_of(const struct guide *guide) { return guide_size_before(guide, guide->node.count); }

/* Hangs a new block to the right of `left`, from which it has taken its items. */
static void attach(struct skiplist *list, struct node *left, struct branch right) {
    if (!left->parent) {
        list->top = &new_guide(list, &(struct branch){.child = left, .size = list->count}, 1)->node;
        list->height++;
    } else if (left->parent->node.count == GUIDE_SLOTS) {
        struct guide *full = left->parent;
        struct branch branches[GUIDE_SLOTS];
        unsigned half = guide_read(full, branches) / 2;
        guide_fill(full, branches, half);
        struct guide *upper = new_guide(list, branches + half, half);
        attach(list, &full->node, (struct branch){branches[half].fence, &upper->node, size_of(upper)});
    }
    left->parent->sizes[left->slot] -= right.size;
    guide_insert(left->parent, left->slot + 1U, right);
}

/* After it has lost a child. */
static void settle_guide(struct skiplist *list, struct guide *guide) {
    struct guide *parent = guide->node.parent;
    if (!parent && guide->node.count == 1) {
        list->top = guide->children[0];
        list->top->parent = NULL;
        list->height--;
        free_block(list, guide);
        return;
    }
    if (!parent || guide->node.count >= GUIDE_SLOTS_MIN) return;

    unsigned slot = MAX(guide->node.slot, 1U);
    struct guide *left = as_guide(parent->children[slot - 1]), *right = as_guide(parent->children[slot]);
    struct branch branches[2 * GUIDE_SLOTS];
    unsigned seam = guide_read(left, branches), count = seam + guide_read(right, branches + seam);
    if (count <= GUIDE_MERGED_MAX) {
        branches[seam].fence = guide_fuse(parent, slot, &left->node);
        guide_fill(left, branches, count);
        free_block(list, right);
        settle_guide(list, parent);
        return;
    }
    unsigned half = count / 2;
    branches[seam].fence = guide_swap_fence(parent, slot, branches[half].fence);
    guide_fill(left, branches, half);
    guide_fill(right, branches + half, count - half);
    parent->sizes[slot - 1] = size_of(left);
    parent->sizes[slot] = size_of(right);
}

/* Gathers the holes into the gap. */
static void compact(struct skiplist *list, struct leaf *leaf) {
    unsigned count = leaf->node.count;
    uint64_t hashes[LEAF_ITEMS_MAX];
    uint32_t *slots[LEAF_ITEMS_MAX];
    struct table_probe probe;
    skiplist_hash_run(list, leaf, 0, count, hashes);
    /* All slots are found first, since one record's new reference may be another's old one. */
    for (unsigned i = 0; i < count; i++)
        slots[i] = skiplist_slot_of(list, ref_of(leaf, leaf->order[i]), hashes[i], &probe);

    union {
        struct leaf leaf;
        char bytes[LEAF_BYTES];
    } old;
    memcpy(&old, leaf, LEAF_BYTES);
    leaf_clear(leaf);
    for (unsigned i = 0; i < count; i++)
        *slots[i] = ref_of(leaf, leaf_insert(leaf, i, leaf_record(as_leaf(old.bytes), i)));
}

/* Moves the `count` records nearest to a neighbour into it. The guides are not told. */
static void move_records(struct skiplist *list, struct leaf *from, struct leaf *to, bool leftwards,
                         unsigned count) {
    unsigned first = leftwards ? 0 : from->node.count - count, at = leftwards ? to->node.count : 0;
    uint64_t hashes[LEAF_ITEMS_MAX];
    struct table_probe probe;
    observer_warn(list->observer, to->number);
    observer_warn(list->observer, from->number);
    skiplist_hash_run(list, from, first, count, hashes);
    for (unsigned i = 0; i < count; i++) {
        unsigned old_cell = from->order[first + i], cell;
        while ((cell = leaf_insert(to, at + i, leaf_cell(from, old_cell))) == NO_CELL) compact(list, to);
        *skiplist_slot_of(list, ref_of(from, old_cell), hashes[i], &probe) = ref_of(to, cell);
    }
    leaf_remove(from, first, count);
}

/* How many records would make the two most alike without leaving `to` the fuller. */
static unsigned count_to_even(const struct leaf *from, const struct leaf *to, bool leftwards) {
    int excess = (from->used - to->used) / 2;
    for (unsigned count = 0;; count++) {
        excess -= (int)record_size(leaf_record(from, leftwards ? count : from->node.count - 1 - count)) + 1;
        if (excess < 0) return count;
    }
}

static struct fence fence_of_leaves(const struct leaf *left, const struct leaf *right) {
    return fence_between(leaf_item(left, left->node.count - 1U), leaf_item(right, 0));
}

/* Evens out two siblings. False if they are as even as they can be. */
static bool share(struct skiplist *list, struct leaf *from, struct leaf *to) {
    bool leftwards = to->node.slot < from->node.slot;
    unsigned count = count_to_even(from, to, leftwards);
    if (count == 0) return false;
    move_records(list, from, to, leftwards, count);
    struct guide *parent = from->node.parent;
    parent->sizes[from->node.slot] -= count;
    parent->sizes[to->node.slot] += count;
    const struct leaf *left = leftwards ? to : from, *right = leftwards ? from : to;
    mem_free(guide_swap_fence(parent, right->node.slot, fence_of_leaves(left, right)).text);
    return true;
}

static void split(struct skiplist *list, struct leaf *leaf) {
    struct leaf *right = balance_new_leaf(list);
    move_records(list, leaf, right, false, count_to_even(leaf, right, false));
    attach(list, &leaf->node, (struct branch){fence_of_leaves(leaf, right), &right->node, right->node.count});
}

/* Gives an item beyond either end a leaf of its own, so that sorted input leaves full leaves behind. */
static void extend(struct skiplist *list, struct leaf *end, struct zset_item item, bool leftwards) {
    struct fence fence = leftwards ? fence_between(item, leaf_item(end, 0))
                                   : fence_between(leaf_item(end, end->node.count - 1U), item);
    struct leaf *fresh = balance_new_leaf(list);
    attach(list, &end->node, (struct branch){fence, &fresh->node, 0});
    if (!leftwards) return;
    guide_set_child(end->node.parent, 0, &fresh->node, 0);
    guide_set_child(end->node.parent, 1, &end->node, end->node.count);
}

static struct leaf *emptier_sibling(const struct leaf *leaf) {
    const struct guide *parent = leaf->node.parent;
    unsigned slot = leaf->node.slot;
    struct leaf *left = as_leaf(parent->children[slot ? slot - 1 : 1]);
    struct leaf *right = slot + 1 < parent->node.count ? as_leaf(parent->children[slot + 1]) : left;
    return left->used <= right->used ? left : right;
}

void balance_make_room(struct skiplist *list, struct zset_place place, struct zset_item item) {
    struct leaf *leaf = as_leaf(place.node);
    if (leaf_spare(leaf) >= LEAF_WORTH_COMPACTING) {
        compact(list, leaf);
        return;
    }
    bool at_start = place.index == 0;
    if ((at_start || place.index == leaf->node.count) && !leaf_neighbour(leaf, at_start)) {
        extend(list, leaf, item, at_start);
        return;
    }
    struct leaf *sibling = leaf->node.parent ? emptier_sibling(leaf) : NULL;
    if (!sibling || leaf_spare(sibling) < LEAF_WORTH_SHARING || !share(list, leaf, sibling))
        split(list, leaf);
}

void balance_settle(struct skiplist *list, struct leaf *leaf) {
    struct guide *parent = leaf->node.parent;
    if (leaf->used >= LEAF_USED_MIN || !parent) return;
    /* An end leaf may drain away, so that a queue never moves a record. */
    if (leaf->used && (!leaf_neighbour(leaf, true) || !leaf_neighbour(leaf, false))) return;

    struct leaf *sibling = emptier_sibling(leaf);
    if (leaf->used && leaf->used + sibling->used > LEAF_MERGED_MAX) {
        share(list, sibling, leaf);
        return;
    }
    move_records(list, leaf, sibling, sibling->node.slot < leaf->node.slot, leaf->node.count);
    observer_warn(list->observer, leaf->number); /* That it goes, while it still has neighbours. */
    mem_free(guide_fuse(parent, MAX(leaf->node.slot, sibling->node.slot), &sibling->node).text);
    free_leaf(list, leaf);
    settle_guide(list, parent);
}
