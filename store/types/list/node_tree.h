/* The nodes of a large list, in order, found by element index: a B+tree of running counts.
 * It holds no empty node. All zeros is an empty tree. */
#pragma once

#include "store/types/packed.h"

enum { NODE_TREE_FANOUT = 31 }; /* Makes a branch 512 bytes. */

struct node_tree {
    struct branch *root;
    size_t len; /* In elements. */
};

/* Where the node with this element is kept. *first is the index of that node's first element. */
struct packed **node_tree_find(const struct node_tree *tree, size_t index, size_t *first);
/* The node with this element has gained or lost some, but is not empty. */
void node_tree_recount(struct node_tree *tree, size_t index, ptrdiff_t change);
/* `boundary` is the index of some node's first element, or len. */
void node_tree_insert(struct node_tree *tree, size_t boundary, struct packed *node);
/* Takes out the node with this element. */
struct packed *node_tree_take(struct node_tree *tree, size_t index);
/* Takes out up to NODE_TREE_FANOUT nodes from the end of a tree that is not empty, and returns how many. */
size_t node_tree_take_last(struct node_tree *tree, struct packed **nodes);
/* A tree of the same shape, with what `copy` makes of each node. */
struct node_tree node_tree_copy(const struct node_tree *tree,
                                struct packed *(*copy)(const struct packed *node));
/* Moves the nodes from `boundary` on into a new tree, in logarithmic time. */
struct node_tree node_tree_split(struct node_tree *tree, size_t boundary);
/* Returns how many nodes there are and, if given room, lists them in order. It touches none. */
size_t node_tree_list(const struct node_tree *tree, struct packed **nodes);
/* The sum of `measure` over all nodes, judged by about this many. */
size_t node_tree_estimate(const struct node_tree *tree, size_t (*measure)(const struct packed *node),
                          size_t samples);
/* For tests: whether every count is right. */
bool node_tree_is_sound(const struct node_tree *tree);
