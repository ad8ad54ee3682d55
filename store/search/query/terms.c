#include "core/base/real.h"
#include "store/search/query/parser.h"
#include "store/search/text/words.h"

enum { CIRCLE_WORDS = 4 };

static void make_pattern(struct parser *p, struct node *leaf, enum pattern_kind kind, int distance,
                         size_t at) {
    leaf->pattern.kind = kind;
    if (kind == PATTERN_EXACT) return;
    if (++p->pattern_count > QUERY_PATTERNS_MAX) parser_fail(p, at, "Too many prefixes and fuzzy terms");
    if (kind != PATTERN_FUZZY) {
        if (leaf->pattern.text.len < PATTERN_BYTES_MIN) parser_fail(p, at, "Too short for a wildcard");
        return;
    }
    struct fuzzy *fuzzy = arena_alloc(p->arena, sizeof *fuzzy);
    if (!fuzzy_init(fuzzy, leaf->pattern.text, distance)) parser_fail(p, at, "Too long for a fuzzy term");
    leaf->pattern.fuzzy = fuzzy;
}

static enum pattern_kind wildcard_kind(bool star_before, bool star_after) {
    if (star_before) return star_after ? PATTERN_INFIX : PATTERN_SUFFIX;
    return star_after ? PATTERN_PREFIX : PATTERN_EXACT;
}

/* The words of a text, as one leaf or as a phrase. */
struct word_run {
    struct node *node, *first, *last;
    bool first_stands_alone, last_stands_alone;
};

static struct word_run read_words(struct parser *p, struct str text, uint64_t texts, bool keeps_stop_words) {
    struct word_run run = {0};
    struct words words;
    keeps_stop_words |= p->options->keeps_stop_words;
    words_of(&words, text, keeps_stop_words ? NULL : &p->options->schema->stop_words);
    while (!p->failed && words_next(&words)) {
        struct node *leaf = parser_node(p, NODE_WORD);
        leaf->pattern.text = text_copy(p->arena, words.folded);
        leaf->texts = texts;
        leaf->offset = words.position;
        if (!run.first) run.first_stands_alone = words.stands_alone;
        run.last = *(run.last ? &run.last->next : &run.first) = leaf;
        run.last_stands_alone = words.stands_alone;
    }
    run.node = run.first == run.last ? run.first : parser_node(p, NODE_PHRASE);
    if (run.first != run.last) run.node->first = run.first;
    return run;
}

struct node *parse_term(struct parser *p, uint64_t texts) {
    size_t start = p->at;
    int distance = 0;
    while (distance < FUZZY_DISTANCE_MAX && parser_take(p, '%')) distance++;
    bool star_before = !distance && parser_take(p, '*'), is_param = parser_peek(p) == '$';
    struct str text =
        is_param ? parser_take_value(p, "") : str_head(parser_rest(p), words_run_len(parser_rest(p)));
    if (!is_param && !text.len) return star_before ? parser_node(p, NODE_ALL) : parser_stuck(p);
    if (!is_param) p->at += text.len;
    if (!is_param && STR_IS(text, "w") && parser_peek(p) == '\'')
        return parser_fail(p, start, "Unsupported wildcard pattern w'...'");
    if (!is_param && STR_IS(text, "ismissing") && parser_peek(p) == '(')
        return parser_fail(p, start, "Unsupported function");
    for (int i = 0; i < distance; i++)
        if (!parser_take(p, '%')) return parser_stuck(p);
    bool star_after = !distance && parser_take(p, '*');

    struct word_run run = read_words(p, text, texts, distance || star_before || star_after);
    if (!run.node) return NULL;
    /* A word that stands alone is found within any text already. */
    star_before &= !run.first_stands_alone;
    star_after &= !run.last_stands_alone;
    if (distance) {
        if (run.first != run.last || run.first_stands_alone)
            return parser_fail(p, start, "A fuzzy term must be one word of letters");
        make_pattern(p, run.node, PATTERN_FUZZY, distance, start);
    } else if (run.first != run.last) {
        make_pattern(p, run.first, wildcard_kind(star_before, false), 0, start);
        make_pattern(p, run.last, wildcard_kind(false, star_after), 0, start);
    } else if (star_before || star_after) {
        make_pattern(p, run.node, wildcard_kind(star_before, star_after), 0, start);
    } else if (p->options->stemmer) {
        run.node->stem = text_copy(p->arena, stem_of(p->options->stemmer, run.node->pattern.text));
    }
    return run.node;
}

static struct str take_quoted(struct parser *p) {
    char quote[] = {p->text.ptr[p->at++], '\0'};
    struct str text = parser_take_until(p, quote);
    if (!parser_take(p, quote[0])) parser_stuck(p);
    return text;
}

struct node *parse_quoted(struct parser *p, uint64_t texts) {
    return read_words(p, take_quoted(p), texts, false).node;
}

static bool ends_in_bare(struct str text, char last) {
    size_t backslashes = 0;
    while (backslashes + 1 < text.len && text.ptr[text.len - 2 - backslashes] == '\\') backslashes++;
    return text.len && text.ptr[text.len - 1] == last && backslashes % 2 == 0;
}

static struct node *parse_tag(struct parser *p, const struct field *field) {
    parser_skip_blanks(p);
    size_t start = p->at;
    bool star_before = parser_take(p, '*'), star_after;
    struct str text;
    if (parser_peek(p) == '$' || parser_peek(p) == '"') {
        text = parser_peek(p) == '$' ? parser_take_value(p, "") : parser_unescape(p, take_quoted(p));
        star_after = parser_take(p, '*');
    } else {
        text = parser_take_until(p, "|{}");
        while (ends_in_bare(text, ' ')) text.len--;
        text.len -= star_after = ends_in_bare(text, '*');
        if (!text.len) return parser_stuck(p);
        if (STR_IS(str_head(text, 2), "w'"))
            return parser_fail(p, start, "Unsupported wildcard pattern w'...'");
        text = parser_unescape(p, text);
    }
    parser_skip_blanks(p);

    struct node *leaf = parser_node(p, NODE_TAG);
    struct buf room = {0};
    leaf->field = field;
    leaf->pattern.text = field->is[FIELD_CASESENSITIVE] ? text : text_fold(text, &room);
    if (room.ptr) leaf->pattern.text = text_copy(p->arena, leaf->pattern.text);
    buf_free(&room);
    make_pattern(p, leaf, wildcard_kind(star_before, star_after), 0, start);
    return leaf;
}

struct node *parse_tags(struct parser *p, const struct field *field) {
    struct node *choice = parser_node(p, NODE_OR), **last = &choice->first;
    parser_take(p, '{');
    while ((*last = parse_tag(p, field)) && parser_take(p, '|')) last = &(*last)->next;
    return parser_take(p, '}') ? choice : parser_stuck(p);
}

/* An end that is left out becomes the next number inwards, or NaN, which nothing reaches, if there is none.
 */
static bool read_bound(struct str text, bool is_left_out, double inwards, double *bound) {
    if (text.len && text.ptr[0] == '(') is_left_out = true, text.ptr++, text.len--;
    if (!parse_double(text, bound)) return false;
    if (is_left_out) *bound = *bound == inwards ? NAN : nextafter(*bound, inwards);
    return true;
}

static bool read_area(struct node *node, const struct str *words, const bool *left_out) {
    if (node->kind == NODE_RANGE)
        return read_bound(words[0], left_out[0], INFINITY, &node->min) &&
               read_bound(words[1], left_out[1], -INFINITY, &node->max);
    double unit_m = geo_unit_m(words[3]);
    if (!parse_double(words[0], &node->centre.longitude) || !parse_double(words[1], &node->centre.latitude) ||
        !parse_double(words[2], &node->radius_m))
        return false;
    node->radius_m *= unit_m;
    return unit_m > 0 && node->radius_m >= 0 && geo_is_valid(node->centre);
}

static struct node *parse_comparison(struct parser *p, struct node *range) {
    size_t start = p->at;
    char sign = parser_peek(p);
    if (!sign || !strchr("<>=!", sign)) return parser_stuck(p);
    p->at++;
    bool is_strict = !parser_take(p, '=');
    parser_skip_blanks(p);
    struct str value = parser_take_value(p, " \t\r\n|)");
    struct str words[CIRCLE_WORDS] = {sign == '<' ? STR("-inf") : value, sign == '>' ? STR("inf") : value};
    if ((is_strict && (sign == '=' || sign == '!')) ||
        !read_area(range, words, (bool[]){is_strict && sign == '>', is_strict && sign == '<'}))
        return parser_fail(p, start, "Syntax error");
    if (sign != '!') return range;
    struct node *negation = parser_node(p, NODE_NOT);
    negation->first = range;
    return negation;
}

struct node *parse_bounds(struct parser *p, const struct field *field) {
    bool is_circle = field->kind == FIELD_GEO, left_out[CIRCLE_WORDS] = {0};
    struct node *node = parser_node(p, is_circle ? NODE_CIRCLE : NODE_RANGE);
    node->field = field;
    size_t start = p->at, count = 0, wanted = is_circle ? CIRCLE_WORDS : 2;
    if (!parser_take(p, '[')) return parse_comparison(p, node);
    struct str words[CIRCLE_WORDS] = {0};
    for (parser_skip_blanks(p); !parser_take(p, ']'); parser_skip_blanks(p)) {
        if (count == wanted || p->at == p->text.len) return parser_stuck(p);
        left_out[count] = !is_circle && parser_take(p, '(');
        words[count++] = parser_take_value(p, " \t\r\n,]");
        parser_take(p, ',');
    }
    if (count == 1 && !is_circle && !left_out[0]) words[count++] = words[0];
    if (count == wanted && read_area(node, words, left_out)) return node;
    return parser_fail(p, start, is_circle ? "Bad circle" : "Bad range");
}

bool query_restrict(struct query *query, const struct field *field, const struct str *words,
                    struct arena *arena) {
    struct node *nodes = memset(arena_alloc(arena, 2 * sizeof *nodes), 0, 2 * sizeof *nodes);
    nodes[0] = (struct node){field->kind == FIELD_GEO ? NODE_CIRCLE : NODE_RANGE, .field = field};
    if (!read_area(&nodes[0], words, (bool[2]){0})) return false;
    nodes[0].next = query->root;
    nodes[1] = (struct node){NODE_AND, .first = &nodes[0], .slop = SLOP_NONE};
    if (query->root) query->root = &nodes[1];
    return true;
}
