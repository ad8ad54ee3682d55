/* What the two halves of the query parser share: parse.c has the operators, and terms.c the operands.
 * A function returns NULL for what holds only stop words, and after a failure. */
#pragma once

#include "store/search/query/query.h"

struct parser {
    struct str text;
    size_t at;
    const struct query_options *options;
    struct query *query;
    struct node **last_leaf;
    struct arena *arena;
    struct buf *why;
    int depth, node_count, pattern_count;
    size_t param_bytes;
    bool failed;
};

/* Keeps the first failure, and moves to the end so that every loop stops. */
struct node *parser_fail(struct parser *p, size_t at, const char *what);
static inline struct node *parser_stuck(struct parser *p) { return parser_fail(p, p->at, "Syntax error"); }
struct node *parser_node(struct parser *p, enum node_kind kind);

static inline struct str parser_rest(const struct parser *p) {
    return (struct str){p->text.ptr + p->at, p->text.len - p->at};
}

/* NUL at the end. */
static inline char parser_peek(const struct parser *p) {
    return p->at < p->text.len ? p->text.ptr[p->at] : '\0';
}

static inline bool parser_take(struct parser *p, char wanted) {
    bool found = parser_peek(p) == wanted;
    p->at += found;
    return found;
}

static inline void parser_skip_blanks(struct parser *p) {
    while (parser_peek(p) && strchr(" \t\r\n", parser_peek(p))) p->at++;
}

/* Up to the first of these characters that no backslash protects. */
struct str parser_take_until(struct parser *p, const char *stops);
/* The same, but if that is `$name`, the parameter's value. */
struct str parser_take_value(struct parser *p, const char *stops);
struct str parser_unescape(struct parser *p, struct str text);

struct node *parse_term(struct parser *p, uint64_t texts);
struct node *parse_quoted(struct parser *p, uint64_t texts);
struct node *parse_tags(struct parser *p, const struct field *field);
/* [min max], [longitude latitude radius unit], or a comparison. */
struct node *parse_bounds(struct parser *p, const struct field *field);
