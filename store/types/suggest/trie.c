#include "store/types/suggest/trie.h"

#include "core/memory/memory.h"

void trie_path_of(struct trie_path *path, struct str text) {
    path->folded_len = fold_case(path->bytes, text).len;
    path->bytes[path->folded_len] = 0;
    *(char *)mempcpy(path->bytes + path->folded_len + 1, text.ptr, text.len) = 0;
    path->len = path->folded_len + text.len + 2;
}

static size_t place_of(const struct trie_node *node, char byte) {
    size_t place = 0;
    while (place < node->count && node->edges[place].byte < (uint8_t)byte) place++;
    return place;
}

const struct trie_edge *trie_child(const struct trie_node *node, char byte) {
    size_t place = place_of(node, byte);
    return place < node->count && node->edges[place].byte == (uint8_t)byte ? &node->edges[place] : NULL;
}

/* The caller fills in the edges and the label. */
static struct trie_node *new_node(struct trie *trie, size_t count, size_t label_len) {
    struct trie_node *node = mem_alloc(sizeof *node + count * sizeof *node->edges + label_len);
    node->count = (uint16_t)count;
    node->label_len = (uint16_t)label_len;
    trie->bytes += mem_size(node);
    return node;
}

static void free_node(struct trie *trie, struct trie_node *node) {
    trie->bytes -= mem_size(node);
    mem_free(node);
}

static void summarise(struct trie_edge *edge) {
    const struct trie_node *node = edge->node;
    float best = node->edges->best;
    uint16_t shortest = node->edges->shortest;
    for (size_t i = 1; i < node->count; i++) {
        best = MAX(best, node->edges[i].best);
        shortest = MIN(shortest, node->edges[i].shortest);
    }
    edge->best = best;
    edge->shortest = shortest;
}

/* Puts `added` at this place, or with NULL removes the edge that is there. */
static void splice(struct trie *trie, struct trie_edge *edge, size_t place, const struct trie_edge *added) {
    struct trie_node *old = edge->node;
    struct trie_node *node = new_node(trie, added ? old->count + 1U : old->count - 1U, old->label_len);
    size_t kept = added ? place : place + 1;
    char *at = mempcpy(node->edges, old->edges, place * sizeof *added);
    if (added) at = mempcpy(at, added, sizeof *added);
    memcpy(at, old->edges + kept, (old->count - kept) * sizeof *added + old->label_len);
    free_node(trie, old);
    edge->node = node;
}

static size_t shared_len(struct str a, const char *b) {
    size_t len = 0;
    while (len < a.len && a.ptr[len] == b[len]) len++;
    return len;
}

/* Forks the edge where `label`, which is all that it spells, parts from `rest`. */
static void fork_edge(struct trie *trie, struct trie_edge *edge, struct str label, const char *rest,
                      struct trie_edge leaf) {
    size_t shared = shared_len(label, rest);
    struct trie_edge old = *edge;
    old.byte = (uint8_t)label.ptr[shared];
    leaf.byte = (uint8_t)rest[shared];
    struct trie_node *node = new_node(trie, 2, shared);
    node->edges[leaf.byte < old.byte] = old;
    node->edges[leaf.byte > old.byte] = leaf;
    memcpy(node->edges + 2, rest, shared);
    if (!old.is_leaf) {
        old.node->label_len -= (uint16_t)(shared + 1);
        memmove((char *)label.ptr, label.ptr + shared + 1, old.node->label_len);
    }
    *edge = (struct trie_edge){.node = node, .byte = edge->byte};
}

struct insertion {
    struct trie *trie;
    const struct dict *records;
    struct trie_edge leaf;
    struct trie_path path, other;
};

static void put_below(struct insertion *new, struct trie_edge *edge, size_t depth) {
    const char *rest = new->path.bytes + depth;
    if (edge->is_leaf && edge->ref == new->leaf.ref) {
        edge->best = new->leaf.best;
        return;
    }
    if (edge->is_leaf) trie_path_of(&new->other, dict_at(new->records, edge->ref).key);
    struct str label = edge->is_leaf ? (struct str){new->other.bytes + depth, new->other.len - depth}
                                     : trie_label(edge->node);
    const struct trie_edge *child;
    if (shared_len(label, rest) < label.len) {
        fork_edge(new->trie, edge, label, rest, new->leaf);
    } else if ((child = trie_child(edge->node, rest[label.len]))) {
        put_below(new, (struct trie_edge *)child, depth + label.len + 1);
    } else {
        new->leaf.byte = (uint8_t)rest[label.len];
        splice(new->trie, edge, place_of(edge->node, rest[label.len]), &new->leaf);
    }
    summarise(edge);
}

void trie_put(struct trie *trie, const struct dict *records, uint32_t ref, float score) {
    struct insertion new;
    new.trie = trie;
    new.records = records;
    new.leaf = (struct trie_edge){.ref = ref, .best = score, .is_leaf = true};
    trie_path_of(&new.path, dict_at(records, ref).key);
    for (size_t i = 0; i < new.path.folded_len; i++) new.leaf.shortest += !utf8_continues(new.path.bytes[i]);
    if (trie->root.shortest)
        put_below(&new, &trie->root, 0);
    else
        trie->root = new.leaf;
}

void trie_follow(struct trie *trie, struct str text, uint32_t new_ref) {
    struct trie_path path;
    trie_path_of(&path, text);
    struct trie_edge *edge = &trie->root;
    for (const char *rest = path.bytes; !edge->is_leaf; rest++) {
        rest += edge->node->label_len;
        edge = &edge->node->edges[place_of(edge->node, *rest)];
    }
    edge->ref = new_ref;
}

/* Replaces the edge's node by its only remaining child. */
static void collapse(struct trie *trie, struct trie_edge *edge, struct trie_edge child) {
    struct trie_node *parent = edge->node;
    if (!child.is_leaf) {
        struct str upper = trie_label(parent), lower = trie_label(child.node);
        struct trie_node *joined = new_node(trie, child.node->count, upper.len + 1 + lower.len);
        char *at = mempcpy(joined->edges, child.node->edges, joined->count * sizeof child);
        at = mempcpy(at, upper.ptr, upper.len);
        *at = (char)child.byte;
        memcpy(at + 1, lower.ptr, lower.len);
        free_node(trie, child.node);
        child.node = joined;
    }
    free_node(trie, parent);
    child.byte = edge->byte;
    *edge = child;
}

static void remove_below(struct trie *trie, struct trie_edge *edge, const char *rest) {
    struct trie_node *node = edge->node;
    size_t place = place_of(node, rest[node->label_len]);
    if (!node->edges[place].is_leaf)
        remove_below(trie, &node->edges[place], rest + node->label_len + 1);
    else if (node->count > 2)
        splice(trie, edge, place, NULL);
    else
        return collapse(trie, edge, node->edges[!place]);
    summarise(edge);
}

void trie_remove(struct trie *trie, struct str text) {
    struct trie_path path;
    trie_path_of(&path, text);
    if (trie->root.is_leaf)
        trie->root = (struct trie_edge){0};
    else
        remove_below(trie, &trie->root, path.bytes);
}

/* Frees from the last edge backwards. True if the edge has nothing left. */
static bool free_below(struct trie *trie, struct trie_edge *edge, int *allowance) {
    if (edge->is_leaf || !edge->node) return true;
    for (struct trie_node *node = edge->node; node->count; node->count--)
        if (*allowance <= 0 || !free_below(trie, &node->edges[node->count - 1], allowance)) return false;
    free_node(trie, edge->node);
    edge->node = NULL;
    --*allowance;
    return true;
}

bool trie_free_some(struct trie *trie) {
    enum { NODES_AT_ONCE = 256 };
    return free_below(trie, &trie->root, &(int){NODES_AT_ONCE});
}
