/* Reading, counting and removing ranges. */
#include "store/commands/zset/bounds.h"

/* What a command's name settles. ZRANGE and ZRANGESTORE take both from their options instead. */
struct range_form {
    enum range_kind kind;
    bool reverse;
    bool open, stores;
};

struct range_query {
    struct bounds bounds;
    bool reverse, with_scores;
    int64_t offset, limit;
};

static enum range_kind kind_named(struct str word) {
    if (STR_IS(word, "BYSCORE")) return BY_SCORE;
    return STR_IS(word, "BYLEX") ? BY_LEX : BY_RANK;
}

/* Not opts_parse(): every LIMIT is checked where it stands, before any later word. */
static bool arg_range_query(struct call *c, int key_at, struct range_form form, struct range_query *query) {
    *query = (struct range_query){.reverse = form.reverse, .limit = -1};
    for (int at = key_at + 3; at < c->argc; at++) {
        struct str word = c->argv[at];
        if (!form.stores && STR_IS(word, "WITHSCORES")) {
            query->with_scores = true;
        } else if (STR_IS(word, "LIMIT") && at + 2 < c->argc) {
            if (!arg_int64(c, at + 1, &query->offset) || !arg_int64(c, at + 2, &query->limit)) return false;
            at += 2;
        } else if (form.open && !query->reverse && STR_IS(word, "REV")) {
            query->reverse = true;
        } else if (form.open && form.kind == BY_RANK && kind_named(word) != BY_RANK) {
            form.kind = kind_named(word);
        } else {
            reply_error(c, ERR_SYNTAX);
            return false;
        }
    }
    if (form.kind == BY_RANK && query->limit != -1) {
        reply_error(c,
                    "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX");
        return false;
    }
    if (form.kind == BY_LEX && query->with_scores) {
        reply_error(c, "ERR syntax error, WITHSCORES not supported in combination with BYLEX");
        return false;
    }
    return arg_bounds(c, key_at + 1, form.kind, query->reverse, &query->bounds);
}

/* *zset is NULL, and the span empty, if the key is missing. */
static bool find_range(struct call *c, int key_at, struct range_form form, struct range_query *query,
                       const struct zset **zset, struct zset_span *span) {
    if (!arg_range_query(c, key_at, form, query)) return false;
    struct key key = call_key(c, key_at);
    if (!db_find_zset(&key, zset)) return false;
    *span = *zset ? span_within(*zset, &query->bounds, query->reverse) : zset_span_by_rank(0, 0);
    /* As a size, a negative offset skips everything and a negative limit keeps everything. */
    if (query->bounds.kind != BY_RANK)
        *span = zset_span_limit(*span, (size_t)query->offset, (size_t)query->limit, query->reverse);
    return true;
}

static void read_range(struct call *c, struct range_form form) {
    struct range_query query;
    const struct zset *zset;
    struct zset_span span;
    if (!find_range(c, 1, form, &query, &zset, &span)) return;
    enum item_shape shape = shape_for(c, query.with_scores);
    reply_items_header(c, span.count, shape);
    reply_span(c, zset, span, query.reverse, shape);
}

/* Which members lie between two names then depends on how the set is stored, so a replay needs the ranks. */
static bool names_are_unordered(struct call *c, const struct zset *zset, enum range_kind kind) {
    if (kind != BY_LEX || !zset || !effects_recorded()) return false;
    struct zset_item first, last;
    zset_gather(zset, zset_span_by_rank(0, 1), &first, call_arena(c));
    zset_gather(zset, zset_span_by_rank(zset_count(zset) - 1, 1), &last, call_arena(c));
    return first.score != last.score;
}

static void cmd_zrangestore(struct call *c) {
    struct range_query query;
    const struct zset *zset;
    struct zset_span span;
    if (!find_range(c, 2, (struct range_form){.open = true, .stores = true}, &query, &zset, &span)) return;
    struct zset_item *items = call_scratch(c, span.count * sizeof *items);
    struct arena texts = {0};
    zset_gather(zset, span, items, &texts);
    bool needs_ranks = names_are_unordered(c, zset, query.bounds.kind);
    struct key destination = call_key(c, 1);
    zset_store_result(&destination, items, span.count, "zrangestore");
    if (needs_ranks && span.count)
        EFFECT_RESTATE(c, STR("ZRANGESTORE"), c->argv[1], c->argv[2], INT_STR((int64_t)span.first),
                       INT_STR((int64_t)(span.first + span.count - 1)));
    else if (needs_ranks && c->changed)
        EFFECT_RESTATE(c, STR("DEL"), c->argv[1]);
    arena_free(&texts);
}

static void count_range(struct call *c, enum range_kind kind) {
    struct bounds bounds;
    struct key key = call_key(c, 1);
    const struct zset *zset;
    if (!arg_bounds(c, 2, kind, false, &bounds) || !db_find_zset(&key, &zset)) return;
    reply_int(c, zset ? (int64_t)span_within(zset, &bounds, false).count : 0);
}

static void remove_range(struct call *c, enum range_kind kind) {
    struct bounds bounds;
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!arg_bounds(c, 2, kind, false, &bounds) || !db_find_kind(&key, KIND_ZSET, &entry)) return;
    struct zset_span span = entry ? span_within(entry_value(entry), &bounds, false) : zset_span_by_rank(0, 0);
    if (span.count && names_are_unordered(c, entry_value(entry), kind))
        EFFECT_RESTATE(c, STR("ZREMRANGEBYRANK"), key.name, INT_STR((int64_t)span.first),
                       INT_STR((int64_t)(span.first + span.count - 1)));
    remove_span_at_key(&key, entry, span, c->command->name);
    reply_int(c, (int64_t)span.count);
}

static bool prefetch_by_rank(struct lookahead *ahead) { return prefetch_start(ahead, BY_RANK, false); }
static bool prefetch_by_reverse_rank(struct lookahead *ahead) { return prefetch_start(ahead, BY_RANK, true); }
static bool prefetch_by_score(struct lookahead *ahead) { return prefetch_start(ahead, BY_SCORE, false); }
static bool prefetch_by_lex(struct lookahead *ahead) { return prefetch_start(ahead, BY_LEX, false); }
static bool prefetch_zcount(struct lookahead *ahead) { return prefetch_both_ends(ahead, BY_SCORE); }
static bool prefetch_zlexcount(struct lookahead *ahead) { return prefetch_both_ends(ahead, BY_LEX); }

/* It guesses from the first option alone. */
static bool prefetch_zrange(struct lookahead *ahead) {
    struct str option = ahead->argc > 4 ? ahead->argv[4] : STR("");
    return prefetch_start(ahead, kind_named(option), STR_IS(option, "REV"));
}

static void cmd_zrange(struct call *c) { read_range(c, (struct range_form){.open = true}); }
COMMAND(zrange, .name = "zrange", .handler = cmd_zrange, .arity = -4, .flags = CMD_READONLY,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, ZSET_PREFETCH(prefetch_zrange),
        .docs = {"sorted-set", "1.2.0", "O(log N + M) for M members in the range",
                 "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset:int count:int] [WITHSCORES]",
                 "Read the members between two ranks, scores or names."});

COMMAND(zrangestore, .name = "zrangestore", .handler = cmd_zrangestore, .arity = -5,
        .flags = CMD_WRITE | CMD_READS_TOO | CMD_DENYOOM, .acl = ACL_SORTEDSET,
        .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE), KEY_AT(2, KEY_RO | KEY_ACCESS)},
        .docs = {"sorted-set", "6.2.0", "O(log N + M) for M members in the range",
                 "dst:key src:key min max [BYSCORE|BYLEX] [REV] [LIMIT offset:int count:int]",
                 "Copy a range of members to a key of its own."});

static void cmd_zrevrange(struct call *c) { read_range(c, (struct range_form){BY_RANK, .reverse = true}); }
COMMAND(zrevrange, .name = "zrevrange", .handler = cmd_zrevrange, .arity = -4, .flags = CMD_READONLY,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        ZSET_PREFETCH(prefetch_by_reverse_rank),
        .docs = {"sorted-set", "1.2.0", "O(log N + M) for M members in the range",
                 "key start:int stop:int [WITHSCORES]",
                 "Read the members between two ranks, counted from the top.", "6.2.0", "ZRANGE with REV"});

static void cmd_zrangebyscore(struct call *c) { read_range(c, (struct range_form){BY_SCORE}); }
COMMAND(zrangebyscore, .name = "zrangebyscore", .handler = cmd_zrangebyscore, .arity = -4,
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        ZSET_PREFETCH(prefetch_by_score),
        .docs = {"sorted-set", "1.0.5", "O(log N + M) for M members in the range",
                 "key min:double max:double [WITHSCORES] [LIMIT offset:int count:int]",
                 "Read the members between two scores, lowest first.", "6.2.0", "ZRANGE with BYSCORE"});

static void cmd_zrevrangebyscore(struct call *c) {
    read_range(c, (struct range_form){BY_SCORE, .reverse = true});
}
COMMAND(zrevrangebyscore, .name = "zrevrangebyscore", .handler = cmd_zrevrangebyscore, .arity = -4,
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        ZSET_PREFETCH(prefetch_by_score),
        .docs = {"sorted-set", "2.2.0", "O(log N + M) for M members in the range",
                 "key max:double min:double [WITHSCORES] [LIMIT offset:int count:int]",
                 "Read the members between two scores, highest first.", "6.2.0",
                 "ZRANGE with BYSCORE and REV"});

static void cmd_zrangebylex(struct call *c) { read_range(c, (struct range_form){BY_LEX}); }
COMMAND(zrangebylex, .name = "zrangebylex", .handler = cmd_zrangebylex, .arity = -4, .flags = CMD_READONLY,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, ZSET_PREFETCH(prefetch_by_lex),
        .docs = {"sorted-set", "2.8.9", "O(log N + M) for M members in the range",
                 "key min max [LIMIT offset:int count:int]",
                 "Read the members between two names, where all scores are equal.", "6.2.0",
                 "ZRANGE with BYLEX"});

static void cmd_zrevrangebylex(struct call *c) {
    read_range(c, (struct range_form){BY_LEX, .reverse = true});
}
COMMAND(zrevrangebylex, .name = "zrevrangebylex", .handler = cmd_zrevrangebylex, .arity = -4,
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        ZSET_PREFETCH(prefetch_by_lex),
        .docs = {"sorted-set", "2.8.9", "O(log N + M) for M members in the range",
                 "key max min [LIMIT offset:int count:int]",
                 "Read the members between two names, last first.", "6.2.0", "ZRANGE with BYLEX and REV"});

static void cmd_zcount(struct call *c) { count_range(c, BY_SCORE); }
COMMAND(zcount, .name = "zcount", .handler = cmd_zcount, .arity = 4, .flags = CMD_READONLY | CMD_FAST,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, ZSET_PREFETCH(prefetch_zcount),
        .docs = {"sorted-set", "2.0.0", "O(log N)", "key min:double max:double",
                 "Count the members between two scores."});

static void cmd_zlexcount(struct call *c) { count_range(c, BY_LEX); }
COMMAND(zlexcount, .name = "zlexcount", .handler = cmd_zlexcount, .arity = 4,
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        ZSET_PREFETCH(prefetch_zlexcount),
        .docs = {"sorted-set", "2.8.9", "O(log N)", "key min max",
                 "Count the members between two names, where all scores are equal."});

static void cmd_zremrangebyrank(struct call *c) { remove_range(c, BY_RANK); }
COMMAND(zremrangebyrank, .name = "zremrangebyrank", .handler = cmd_zremrangebyrank, .arity = 4,
        .flags = CMD_WRITE, .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)},
        ZSET_PREFETCH(prefetch_by_rank),
        .docs = {"sorted-set", "2.0.0", "O(log N + M) for M members in the range", "key start:int stop:int",
                 "Drop the members between two ranks."});

static void cmd_zremrangebyscore(struct call *c) { remove_range(c, BY_SCORE); }
COMMAND(zremrangebyscore, .name = "zremrangebyscore", .handler = cmd_zremrangebyscore, .arity = 4,
        .flags = CMD_WRITE, .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)},
        ZSET_PREFETCH(prefetch_by_score),
        .docs = {"sorted-set", "1.2.0", "O(log N + M) for M members in the range",
                 "key min:double max:double", "Drop the members between two scores."});

static void cmd_zremrangebylex(struct call *c) { remove_range(c, BY_LEX); }
COMMAND(zremrangebylex, .name = "zremrangebylex", .handler = cmd_zremrangebylex, .arity = 4,
        .flags = CMD_WRITE, .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)},
        ZSET_PREFETCH(prefetch_by_lex),
        .docs = {"sorted-set", "2.8.9", "O(log N + M) for M members in the range", "key min max",
                 "Drop the members between two names, where all scores are equal."});
