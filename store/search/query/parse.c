#include "core/base/hash.h"
#include "core/base/number.h"
#include "core/base/real.h"
#include "store/search/query/parser.h"
#include "store/search/text/words.h"

enum { SHOWN_MAX = 32 };

struct node *parser_fail(struct parser *p, size_t at, const char *what) {
    if (!p->failed) {
        struct str rest = {p->text.ptr + at, MIN(p->text.len - at, (size_t)SHOWN_MAX)};
        size_t run = words_run_len(rest);
        buf_printf(p->why, "%s at offset %zu near %.*s", what, at,
                   STR_FMT(rest.len ? str_head(rest, run ? run : rest.len) : STR("the end")));
    }
    p->failed = true;
    p->at = p->text.len;
    return NULL;
}

struct node *parser_node(struct parser *p, enum node_kind kind) {
    if (++p->node_count > QUERY_NODES_MAX) parser_fail(p, p->at, "Too many terms");
    struct node *node = memset(arena_alloc(p->arena, sizeof *node), 0, sizeof *node);
    node->kind = kind;
    if (kind == NODE_AND) node->slop = p->options->slop, node->in_order = p->options->in_order;
    if (kind > NODE_TAG) return node;
    node->weight = 1;
    node->leaf = p->query->leaf_count++;
    *p->last_leaf = node;
    p->last_leaf = &node->next_leaf;
    return node;
}

struct str parser_take_until(struct parser *p, const char *stops) {
    size_t start = p->at;
    for (char c; p->at < p->text.len && (!(c = p->text.ptr[p->at]) || !strchr(stops, c));)
        p->at += 1 + (c == '\\' && p->at + 1 < p->text.len);
    return (struct str){p->text.ptr + start, p->at - start};
}

struct str parser_take_value(struct parser *p, const char *stops) {
    size_t start = p->at;
    if (!parser_take(p, '$')) return parser_take_until(p, stops);
    struct str name = str_head(parser_rest(p), words_run_len(parser_rest(p)));
    p->at += name.len;
    struct str_list params = p->options->params;
    size_t at = 0;
    while (at + 1 < params.count && !str_equal(params.items[at], name)) at += 2;
    bool found = at + 1 < params.count;
    /* Each name that is passed over counts as a byte. */
    if (found && (p->param_bytes += at / 2 + params.items[at + 1].len) <= QUERY_PARAM_BYTES_MAX)
        return params.items[at + 1];
    parser_fail(p, start + 1, found ? "Too much text in parameters" : "No such parameter");
    return STR("");
}

struct str parser_unescape(struct parser *p, struct str text) {
    char *plain = arena_alloc(p->arena, text.len);
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++) {
        i += text.ptr[i] == '\\' && i + 1 < text.len;
        plain[len++] = text.ptr[i];
    }
    return (struct str){plain, len};
}

static bool is_operator(char c) { return c && strchr("()|-~@\"*%${}[]:;", c); }

static bool follows_a_word(const struct parser *p) {
    return p->at && words_run_len((struct str){p->text.ptr + p->at - 1, 1});
}

/* Punctuation that means nothing here parts words, as it does in documents. So does a hyphen within one. */
static void skip_filler(struct parser *p) {
    while (p->at < p->text.len) {
        struct str rest = parser_rest(p);
        char c = rest.ptr[0];
        if (words_run_len(str_head(rest, 4)) || (is_operator(c) && !(c == '-' && follows_a_word(p)))) return;
        if (c == '=' && rest.len > 1 && rest.ptr[1] == '>') return;
        if (c == '\'' && p->options->dialect > 1 && !follows_a_word(p) &&
            memchr(rest.ptr + 1, c, rest.len - 1))
            return;
        text_take_char(&rest);
        p->at = p->text.len - rest.len;
    }
}

/* The operands of one operator. A single one stands for itself. */
struct operands {
    struct node *first, *last;
};

static void add_operand(struct operands *operands, struct node *node) {
    if (node) operands->last = *(operands->last ? &operands->last->next : &operands->first) = node;
}

static struct node *combine(struct parser *p, enum node_kind kind, struct operands operands) {
    if (operands.first == operands.last) return operands.first;
    struct node *node = parser_node(p, kind);
    node->first = operands.first;
    return node;
}

static struct node *parse_union(struct parser *p, uint64_t texts);
static struct node *parse_unary(struct parser *p, uint64_t texts);

static bool word_follows(struct parser *p) {
    skip_filler(p);
    return words_run_len(str_head(parser_rest(p), 4)) || (parser_peek(p) && strchr("\"%$", parser_peek(p)));
}

/* What a field name or a minus governs. Dialect 1 has it reach over the plain words that follow. */
static struct node *parse_governed(struct parser *p, uint64_t texts, bool over_unions) {
    if (p->options->dialect > 1 || !word_follows(p)) return parse_unary(p, texts);
    struct operands choices = {0};
    for (;;) {
        struct operands words = {0};
        while (word_follows(p)) add_operand(&words, parse_unary(p, texts));
        add_operand(&choices, combine(p, NODE_AND, words));
        size_t end = p->at;
        if (over_unions && parser_take(p, '|') && word_follows(p)) continue;
        if (!p->failed) p->at = end;
        return combine(p, NODE_OR, choices);
    }
}

static const struct field *parse_field_name(struct parser *p) {
    size_t start = p->at;
    const struct field *field =
        schema_field(p->options->schema, parser_unescape(p, parser_take_until(p, ":|<>=!(){}[] \t\r\n")));
    if (!field) parser_fail(p, start, "Unknown field");
    if (field && field->is[FIELD_NOINDEX]) parser_fail(p, start, "A NOINDEX field cannot be searched");
    return p->failed ? NULL : field;
}

static struct node *parse_field_clause(struct parser *p, uint64_t outer_texts) {
    size_t start = p->at;
    uint64_t texts = 0;
    const struct field *field;
    do {
        if (!(field = parse_field_name(p))) return NULL;
        if (field->kind != FIELD_TEXT && (texts || parser_peek(p) == '|'))
            return parser_fail(p, start, "Only TEXT fields can be listed together");
        texts |= 1ULL << field->text_number;
    } while (parser_take(p, '|'));
    parser_skip_blanks(p);
    if (field->kind == FIELD_NUMERIC && parser_peek(p) != ':') return parse_bounds(p, field);
    if (!parser_take(p, ':')) return parser_stuck(p);
    parser_skip_blanks(p);
    if (field->kind == FIELD_TEXT) return parse_governed(p, texts & outer_texts, true);
    if (parser_peek(p) != (field->kind == FIELD_TAG ? '{' : '[')) return parser_stuck(p);
    return field->kind == FIELD_TAG ? parse_tags(p, field) : parse_bounds(p, field);
}

static struct node *parse_operand(struct parser *p, uint64_t texts) {
    if (parser_take(p, '@')) return parse_field_clause(p, texts);
    if (parser_peek(p) == '"' || parser_peek(p) == '\'') return parse_quoted(p, texts);
    if (!parser_take(p, '(')) return parse_term(p, texts);
    struct node *node = parse_union(p, texts);
    return parser_take(p, ')') ? node : parser_stuck(p);
}

static void parse_attribute(struct parser *p, struct node *node, double *product) {
    size_t start = p->at;
    struct str name = parser_take_until(p, ": ;}");
    parser_skip_blanks(p);
    if (!parser_take(p, ':')) parser_stuck(p);
    parser_skip_blanks(p);
    struct str value = parser_take_value(p, "; }");
    bool is_and = node && node->kind == NODE_AND;
    double weight;
    int64_t slop;
    if (STR_IS(name, "$weight") && parse_double(value, &weight) && weight >= 0 && weight <= WEIGHT_MAX) {
        *product = MIN(*product * weight, WEIGHT_MAX);
    } else if (STR_IS(name, "$slop") && parse_int64(value, &slop) && slop >= SLOP_NONE) {
        if (is_and) node->slop = slop;
    } else if (STR_IS(name, "$inorder") && (STR_IS(value, "true") || STR_IS(value, "false"))) {
        if (is_and) node->in_order = STR_IS(value, "true");
    } else {
        parser_fail(p, start, "Unknown or unsupported attribute");
    }
}

/* The leaves from *leaves on are the node's. */
static void parse_attributes(struct parser *p, struct node *node, struct node *leaves) {
    size_t end = p->at;
    parser_skip_blanks(p);
    if (!str_equal(str_head(parser_rest(p), 2), STR("=>"))) {
        p->at = end;
        return;
    }
    p->at += 2;
    parser_skip_blanks(p);
    if (!parser_take(p, '{')) parser_fail(p, p->at, "Unknown or unsupported attribute");
    double weight = 1;
    for (parser_skip_blanks(p); !p->failed && !parser_take(p, '}'); parser_skip_blanks(p))
        if (!parser_take(p, ';')) parse_attribute(p, node, &weight);
    for (; leaves; leaves = leaves->next_leaf) leaves->weight = MIN(leaves->weight * weight, WEIGHT_MAX);
}

static struct node *wrap(struct parser *p, enum node_kind kind, struct node *operand) {
    struct node *node = operand ? parser_node(p, kind) : NULL;
    if (node) node->first = operand;
    return node;
}

static struct node *parse_unary(struct parser *p, uint64_t texts) {
    if (p->depth == QUERY_DEPTH_MAX) return parser_fail(p, p->at, "Nested too deeply");
    p->depth++;
    skip_filler(p);
    struct node **leaves = p->last_leaf, *node;
    if (parser_take(p, '-')) {
        node = wrap(p, NODE_NOT, parse_governed(p, texts, false));
        for (struct node *leaf = *leaves; leaf; leaf = leaf->next_leaf) leaf->is_negated = true;
    } else if (parser_take(p, '~')) {
        node = wrap(p, NODE_OPTIONAL, parse_unary(p, texts));
    } else {
        node = parse_operand(p, texts);
        parse_attributes(p, node, *leaves);
    }
    p->depth--;
    return node;
}

static struct node *parse_union(struct parser *p, uint64_t texts) {
    struct operands choices = {0};
    do {
        struct operands conditions = {0};
        do {
            add_operand(&conditions, parse_unary(p, texts));
            skip_filler(p);
        } while (p->at < p->text.len && parser_peek(p) != '|' && parser_peek(p) != ')');
        add_operand(&choices, combine(p, NODE_AND, conditions));
    } while (parser_take(p, '|'));
    return combine(p, NODE_OR, choices);
}

/* Where places count, each use of a word gathers all its places in a document once more. `uses` is NULL
 * outside such a node. Returns a word that is used too often, or NULL. */
static const struct node *find_overused(const struct node *node, struct dict *uses) {
    if (uses && node->kind == NODE_WORD) {
        struct str word = node->stem.ptr ? node->stem : node->pattern.text;
        bool added;
        char *count = dict_put(uses, word, hash_bytes(word), 1, &added).value;
        *count = (char)(added ? 1 : *count + 1);
        return *count > QUERY_REPEATS_MAX ? node : NULL;
    }
    struct dict own;
    bool is_outermost = !uses && node_is_placed(node);
    if (is_outermost) dict_init(&own);
    const struct node *overused = NULL;
    for (const struct node *child = node->first; child && !overused; child = child->next)
        overused = find_overused(child, is_outermost ? &own : uses);
    while (is_outermost && !dict_free_some(&own)) continue;
    return overused;
}

bool query_parse(struct query *query, struct str text, const struct query_options *options,
                 struct arena *arena, struct buf *why) {
    *query = (struct query){0};
    struct parser p = {text, 0, options, query, &query->leaves, arena, why};
    skip_filler(&p);
    if (p.at < text.len) query->root = parse_union(&p, options->texts);
    if (p.at < text.len) parser_stuck(&p);
    if (p.failed || !query->root || query->leaf_count <= QUERY_REPEATS_MAX) return !p.failed;
    const struct node *overused = find_overused(query->root, NULL);
    if (overused)
        buf_printf(why, "`%.*s` is repeated too often for a phrase, SLOP or INORDER",
                   QUOTED(overused->pattern.text));
    return !overused;
}
