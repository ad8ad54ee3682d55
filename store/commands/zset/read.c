/* Reading members by name, at random and by cursor. */
#include <math.h>

#include "core/base/hash.h"
#include "store/commands/shared/sample.h"
#include "store/commands/shared/scan.h"
#include "store/commands/zset/common.h"

static bool find_zset(struct call *c, const struct zset **zset) {
    struct key key = call_key(c, 1);
    return db_find_zset(&key, zset);
}

static void cmd_zcard(struct call *c) {
    const struct zset *zset;
    if (find_zset(c, &zset)) reply_int(c, zset ? (int64_t)zset_count(zset) : 0);
}
COMMAND(zcard, .name = "zcard", .handler = cmd_zcard, .arity = 2, .flags = CMD_READONLY | CMD_FAST,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO)},
        .docs = {"sorted-set", "1.2.0", "O(1)", "key", "Count a sorted set's members."});

static bool prefetch_member(struct lookahead *ahead) {
    return zset_scout_member(scout_of(ahead), ahead->value, ahead->argv[2], false);
}

static void cmd_zscore(struct call *c) {
    const struct zset *zset;
    double score;
    if (!find_zset(c, &zset)) return;
    if (zset && zset_score(zset, c->argv[2], &score))
        reply_double(c, score);
    else
        reply_null(c);
}
COMMAND(zscore, .name = "zscore", .handler = cmd_zscore, .arity = 3, .flags = CMD_READONLY | CMD_FAST,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, ZSET_PREFETCH(prefetch_member),
        .docs = {"sorted-set", "1.2.0", "O(1)", "key member", "Read a member's score."});

static void cmd_zmscore(struct call *c) {
    const struct zset *zset;
    if (!find_zset(c, &zset)) return;
    reply_array(c, (size_t)c->argc - 2);
    for (int at = 2; at < c->argc; at += ZSET_BATCH) {
        double scores[ZSET_BATCH];
        size_t count = (size_t)MIN(c->argc - at, ZSET_BATCH);
        if (zset) zset_scores(zset, c->argv + at, count, scores);
        for (size_t i = 0; i < count; i++) {
            if (zset && !isnan(scores[i]))
                reply_double(c, scores[i]);
            else
                reply_null(c);
        }
    }
}
COMMAND(zmscore, .name = "zmscore", .handler = cmd_zmscore, .arity = -3, .flags = CMD_READONLY | CMD_FAST,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, ZSET_PREFETCH(prefetch_member),
        .docs = {"sorted-set", "6.2.0", "O(1) for each member", "key member...",
                 "Read several members' scores."});

static void rank(struct call *c, bool reverse) {
    bool with_score = c->argc == 4;
    if (c->argc > 4) {
        reply_arity_error(c);
        return;
    }
    if (with_score && !STR_IS(c->argv[3], "WITHSCORE")) {
        reply_error(c, ERR_SYNTAX);
        return;
    }
    const struct zset *zset;
    size_t below;
    double score;
    if (!find_zset(c, &zset)) return;
    if (!zset || !zset_rank(zset, c->argv[2], &below, &score)) {
        (with_score ? reply_null_array : reply_null)(c);
        return;
    }
    if (with_score) reply_array(c, 2);
    reply_int(c, (int64_t)(reverse ? zset_count(zset) - 1 - below : below));
    if (with_score) reply_double(c, score);
}

static void cmd_zrank(struct call *c) { rank(c, false); }
COMMAND(zrank, .name = "zrank", .handler = cmd_zrank, .arity = -3, .flags = CMD_READONLY | CMD_FAST,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, ZSET_PREFETCH(prefetch_ranked_member),
        .docs = {"sorted-set", "2.0.0", "O(log N)", "key member [WITHSCORE]",
                 "Count the members below this one."});

static void cmd_zrevrank(struct call *c) { rank(c, true); }
COMMAND(zrevrank, .name = "zrevrank", .handler = cmd_zrevrank, .arity = -3, .flags = CMD_READONLY | CMD_FAST,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, ZSET_PREFETCH(prefetch_ranked_member),
        .docs = {"sorted-set", "2.0.0", "O(log N)", "key member [WITHSCORE]",
                 "Count the members above this one."});

static void write_pick(struct call *c, void *zset, uint32_t pick, bool paired) {
    char digits[INT64_TEXT_MAX];
    struct zset_item item = zset_at(zset, pick, &digits);
    reply_bulk(c, item.member);
    if (paired) reply_double(c, item.score);
}

static bool prefetch_draw(struct lookahead *ahead) {
    return ahead->argc == 2 && zset_scout_rank(scout_of(ahead), ahead->value,
                                               random_scale(ahead->luck, zset_count(ahead->value)));
}

static void cmd_zrandmember(struct call *c) {
    struct sample_args args;
    const struct zset *zset;
    if (!arg_sample(c, "WITHSCORES", &args) || !find_zset(c, &zset)) return;
    struct population ranks = {.size = zset ? zset_count(zset) : 0};
    if (zset && args.counted && !args.repeats && args.count >= ranks.size) {
        reply_items_header(c, ranks.size, shape_for(c, args.paired));
        reply_span(c, zset, zset_span_of_all(zset), true, shape_for(c, args.paired));
        return;
    }
    reply_sample(c, &args, &ranks, write_pick, (void *)zset);
}
COMMAND(zrandmember, .name = "zrandmember", .handler = cmd_zrandmember, ZSET_PREFETCH(prefetch_draw),
        .arity = -2, .flags = CMD_READONLY, .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        .tips = "nondeterministic_output",
        .docs = {"sorted-set", "6.2.0", "O(log N) for each member picked", "key [count:int [WITHSCORES]]",
                 "Pick members at random; a negative count allows repeats."});

static void scan_small_item(void *scan, struct zset_item item) {
    if (!scan_matches(scan, item.member)) return;
    scan_reply_bulk(scan, item.member);
    scan_reply_bulk(scan, DOUBLE_STR(item.score));
}

/* Here alone, Redis prints seventeen digits rather than the fewest. */
static void scan_large_item(void *scan, struct zset_item item) {
    if (fabs(item.score) < 1e17 && item.score == trunc(item.score)) {
        scan_small_item(scan, item);
    } else if (scan_matches(scan, item.member)) {
        char text[DOUBLE_TEXT_MAX];
        scan_reply_bulk(scan, item.member);
        scan_reply_bulk(scan, (struct str){text, format_double_fully(text, item.score)});
    }
}

static void cmd_zscan(struct call *c) {
    struct scan scan;
    const struct zset *zset;
    if (!scan_begin(c, 2, &scan) || !find_zset(c, &zset)) return;
    if (!zset) {
        scan_finish(&scan, 0);
    } else if (scan_parse_options(&scan, 3, 0)) {
        zset_visitor *visit = zset_is_packed(zset) ? scan_small_item : scan_large_item;
        scan_finish(&scan, zset_scan(zset, scan.cursor, scan.count, visit, &scan));
    }
}
COMMAND(zscan, .name = "zscan", .handler = cmd_zscan, .arity = -3, .flags = CMD_READONLY,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .tips = "nondeterministic_output",
        .docs = {"sorted-set", "2.8.0", "O(1) for each member visited",
                 "key cursor:int [MATCH pattern] [COUNT count:int]",
                 "Go through a sorted set's members and scores, a few at a time."});
