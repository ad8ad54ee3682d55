#include "store/commands/zset/bounds.h"

#include "store/commands/shared/range.h"

static bool parse_score_bound(struct str text, double *score, bool *excluded) {
    *excluded = text.len && text.ptr[0] == '(';
    return parse_double_leniently(*excluded ? str_after(text, 1) : text, score);
}

static bool parse_lex_bound(struct str text, struct lex_bound *bound) {
    if (text.len == 0) return false;
    bound->member = str_after(text, 1);
    char sign = text.ptr[0];
    if (sign == '[' || sign == '(') {
        bound->kind = sign == '[' ? LEX_INCLUDED : LEX_EXCLUDED;
        return true;
    }
    bound->kind = sign == '-' ? LEX_LOWEST : LEX_HIGHEST;
    return (sign == '-' || sign == '+') && (text.len == 1 || text.ptr[1] == '\0');
}

bool arg_bounds(struct call *c, int at, enum range_kind kind, bool reverse, struct bounds *bounds) {
    bounds->kind = kind;
    if (kind == BY_RANK)
        return arg_int64(c, at, &bounds->ranks.start) && arg_int64(c, at + 1, &bounds->ranks.stop);

    struct str min = c->argv[at + reverse], max = c->argv[at + !reverse];
    struct score_range *scores = &bounds->scores;
    bool parsed = kind == BY_LEX ? parse_lex_bound(min, &bounds->members.min) &&
                                       parse_lex_bound(max, &bounds->members.max)
                                 : parse_score_bound(min, &scores->min, &scores->min_excluded) &&
                                       parse_score_bound(max, &scores->max, &scores->max_excluded);
    if (!parsed)
        reply_error(c, kind == BY_LEX ? "ERR min or max not valid string range item"
                                      : "ERR min or max is not a float");
    return parsed;
}

struct zset_span span_within(const struct zset *zset, const struct bounds *bounds, bool reverse) {
    if (bounds->kind == BY_SCORE) return zset_span_by_score(zset, bounds->scores);
    if (bounds->kind == BY_LEX) return zset_span_by_lex(zset, bounds->members);
    size_t count = zset_count(zset);
    struct index_range range = index_range_of(bounds->ranks.start, bounds->ranks.stop, count);
    return zset_span_by_rank(reverse ? count - range.first - range.count : range.first, range.count);
}

static bool scout_bound(struct zset_scout *scout, const struct zset *zset, struct str bound,
                        enum range_kind kind, bool reverse) {
    if (kind == BY_LEX) return bound.len && zset_scout_lex(scout, zset, str_after(bound, 1));
    if (kind == BY_SCORE) {
        bool excluded;
        return (scout->descending || parse_score_bound(bound, &scout->score, &excluded)) &&
               zset_scout_score(scout, zset);
    }
    int64_t index = 0;
    if (!scout->descending && !parse_int64(bound, &index)) return false;
    size_t count = zset_count(zset), rank = index_range_of(index, -1, count).first;
    return zset_scout_rank(scout, zset, reverse ? count - 1 - rank : rank);
}

/* The other end is usually near, or else cheap beside the reply. */
bool prefetch_start(struct lookahead *ahead, enum range_kind kind, bool reverse) {
    return scout_bound(scout_of(ahead), ahead->value, ahead->argv[2], kind, reverse);
}

bool prefetch_both_ends(struct lookahead *ahead, enum range_kind kind) {
    struct zset_scout *scout = scout_of(ahead);
    if (scout_bound(scout, ahead->value, ahead->argv[2 + scout->errand], kind, false)) return true;
    return scout->errand++ == 0 && !zset_is_packed(ahead->value);
}
