/* A radix trie over the records of a dict, which knows the best score under every edge.
 *
 * A record's path is its folded text, a NUL, its text and another NUL, so no path begins another. The part
 * that no other record shares is not stored. The shape depends on the records alone, not on their order. */
#pragma once

#include "core/base/fold.h"
#include "store/types/dict.h"

enum { TRIE_TEXT_MAX = 1024, TRIE_PATH_MAX = (FOLD_GROWTH_MAX + 1) * TRIE_TEXT_MAX + 2 };

struct trie_edge {
    union {
        struct trie_node *node;
        uint32_t ref; /* Of a leaf's record. */
    };
    float best;        /* The highest score under it. */
    uint16_t shortest; /* The fewest characters in a folded text under it. */
    uint8_t byte;
    bool is_leaf;
};

/* The label follows the edges. It lies between the byte that leads here and those that lead on. */
struct trie_node {
    uint16_t count, label_len;
    struct trie_edge edges[]; /* At least two, in order. */
};

struct trie {
    struct trie_edge root; /* It has no byte. All zeros if there is no record. */
    size_t bytes;
};

struct trie_path {
    size_t len, folded_len;
    char bytes[TRIE_PATH_MAX];
};

static inline struct str trie_label(const struct trie_node *node) {
    return (struct str){(const char *)(node->edges + node->count), node->label_len};
}

static inline bool utf8_continues(char byte) { return (byte & 0xc0) == 0x80; }

void trie_path_of(struct trie_path *path, struct str text);
/* NULL if no edge has this byte. */
const struct trie_edge *trie_child(const struct trie_node *node, char byte);

/* Adds the record, or notes its new score. */
void trie_put(struct trie *trie, const struct dict *records, uint32_t ref, float score);
/* For both, it has a record with this text. Neither reads any record. */
void trie_follow(struct trie *trie, struct str text, uint32_t new_ref);
void trie_remove(struct trie *trie, struct str text);
/* True once all is freed. */
bool trie_free_some(struct trie *trie);
