/* A parsed query. docs/search.md has the syntax. */
#pragma once

#include "core/memory/arena.h"
#include "store/search/schema.h"
#include "store/search/text/pattern.h"
#include "store/search/text/stem.h"
#include "store/types/geo/geohash.h"

enum {
    QUERY_DEPTH_MAX = 64,
    QUERY_NODES_MAX = 16384,
    QUERY_PATTERNS_MAX = 32,          /* Prefixes, fuzzy terms and the like. */
    QUERY_PARAM_BYTES_MAX = 32 << 20, /* Of all uses of parameters together. */
    QUERY_REPEATS_MAX = 64,           /* Of one word, where places count. */
    PATTERN_BYTES_MIN = 2,
    SLOP_NONE = -1,
};

enum node_kind {
    NODE_WORD, /* These two are leaves. */
    NODE_TAG,
    NODE_RANGE,
    NODE_CIRCLE,
    NODE_ALL,
    NODE_AND,
    NODE_OR,
    NODE_NOT,
    NODE_OPTIONAL,
    NODE_PHRASE,
};

struct node {
    enum node_kind kind;
    struct node *first, *next;
    const struct field *field; /* Of a tag, a range or a circle. */
    union {
        struct {
            struct pattern pattern;
            struct str stem; /* `ptr` is NULL unless words with this stem will do too. */
            uint64_t texts;  /* The text fields that count. */
            double weight;
            bool is_negated;
            uint32_t offset; /* In a phrase. */
            uint32_t leaf;   /* Its place in query->leaves. */
            struct node *next_leaf;
        };
        struct {
            double min, max;
        };
        struct {
            struct geo_point centre;
            double radius_m;
        };
        struct { /* Of NODE_AND. */
            int64_t slop;
            bool in_order;
        };
    };
};

struct query_options {
    const struct schema *schema;
    struct str_list params;     /* Names and values in turn. */
    struct sb_stemmer *stemmer; /* NULL for VERBATIM. */
    uint64_t texts;
    int64_t dialect, slop;
    bool in_order, keeps_stop_words;
};

struct query {
    struct node *root; /* NULL if it has nothing but stop words, and so matches nothing. */
    struct node *leaves;
    uint32_t leaf_count;
};

/* On failure it says why and where. The result lies in the arena. */
bool query_parse(struct query *query, struct str text, const struct query_options *options,
                 struct arena *arena, struct buf *why);
/* Adds a range or a circle, given as the two or four words that go between its brackets. */
bool query_restrict(struct query *query, const struct field *field, const struct str *words,
                    struct arena *arena);

/* Whether it matters where in a document its words are. */
static inline bool node_is_placed(const struct node *node) {
    return node->kind == NODE_PHRASE ||
           (node->kind == NODE_AND && (node->slop != SLOP_NONE || node->in_order));
}

static inline bool node_is_ranked(const struct node *leaf) {
    return leaf->kind == NODE_WORD && !leaf->is_negated;
}
