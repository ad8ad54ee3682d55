/* Creating and describing a Bloom filter. */
#include "store/commands/bloom/open.h"
#include "store/commands/shared/replies.h"
#include "store/exec/real.h"

static bool parse_scaling(struct call *c, int64_t *expansion) {
    bool scales = true;
    int64_t given = -1;
    for (int i = 4; i < c->argc; i++) {
        if (STR_IS(c->argv[i], "NONSCALING")) {
            scales = false;
            continue;
        }
        if (!STR_IS(c->argv[i], "EXPANSION")) return refuse(c, ERR_SYNTAX);
        if (++i == c->argc) return refuse(c, "ERR no expansion");
        if (!parse_int64(c->argv[i], &given)) return refuse(c, "ERR bad expansion");
        if (given < 0 || given > BLOOM_EXPANSION_MAX)
            return refuse(c, "ERR expansion must be in the range [0, 32768]");
    }
    if (!scales && given > 0) return refuse(c, "Nonscaling filters cannot expand");
    if (!scales || given >= 0) *expansion = MAX(given, 0);
    return true;
}

static void cmd_bf_reserve(struct call *c) {
    struct filter_request request = filter_defaults();
    if (c->argc > 7) return reply_arity_error(c);
    if (!arg_double_or(c, 2, "ERR bad error rate", &request.error_rate)) return;
    if (request.error_rate <= 0 || request.error_rate >= 1)
        return reply_error(c, "ERR error rate must be in the range (0.000000, 1.000000)");
    if (!parse_int64(c->argv[3], &request.capacity)) return reply_error(c, "ERR bad capacity");
    if (request.capacity < 1 || request.capacity > FILTER_CAPACITY_MAX)
        return reply_error(c, "ERR capacity must be in the range [1, 1073741824]");
    if (!parse_scaling(c, &request.expansion)) return;

    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!db_find_kind(&key, KIND_BLOOM, &entry)) return;
    if (entry) return reply_error(c, "ERR item exists");
    if (filter_create(&key, request)) reply_ok(c);
}
COMMAND(bf_reserve, .name = "bf.reserve", .handler = cmd_bf_reserve, .arity = -4,
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_BLOOM,
        .keys = {KEY_AT(1, KEY_RW | KEY_INSERT)},
        .docs = {"bf", "1.0.0", "O(1)",
                 "key error-rate:double capacity:int [EXPANSION expansion:int] [NONSCALING]",
                 "Create a Bloom filter for so many items, with at most this rate of false positives."});

static void cmd_bf_card(struct call *c) {
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (db_find_kind(&key, KIND_BLOOM, &entry))
        reply_int(c, entry ? (int64_t)bloom_totals(entry_value(entry)).count : 0);
}
COMMAND(bf_card, .name = "bf.card", .handler = cmd_bf_card, .arity = 2, .flags = CMD_READONLY | CMD_FAST,
        .acl = ACL_BLOOM, .keys = {KEY_AT(1, KEY_RO)},
        .docs = {"bf", "2.4.4", "O(L) for L layers", "key",
                 "Count the items that a Bloom filter took as new."});

struct fact {
    struct str word;
    const char *title;
    int64_t value; /* Negative for none. */
};

static void reply_fact(struct call *c, const struct fact *fact, bool titled) {
    if (titled) reply_status(c, fact->title);
    fact->value < 0 ? reply_null(c) : reply_int(c, fact->value);
}

static void cmd_bf_info(struct call *c) {
    if (c->argc > 3) return reply_arity_error(c);
    struct key key = call_key(c, 1);
    const struct bloom *bloom = filter_require(&key);
    if (!bloom) return;
    struct bloom_totals totals = bloom_totals(bloom);
    const struct fact facts[] = {
        {STR("CAPACITY"), "Capacity", (int64_t)totals.capacity},
        {STR("SIZE"), "Size", (int64_t)totals.bytes},
        {STR("FILTERS"), "Number of filters", bloom->layer_count},
        {STR("ITEMS"), "Number of items inserted", (int64_t)totals.count},
        {STR("EXPANSION"), "Expansion rate", bloom->expansion ? (int64_t)bloom->expansion : -1},
    };
    if (c->argc == 2) {
        reply_map(c, ARRAY_LEN(facts));
        for (size_t i = 0; i < ARRAY_LEN(facts); i++) reply_fact(c, &facts[i], true);
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(facts); i++) {
        if (!str_equal_nocase(c->argv[2], facts[i].word)) continue;
        c->resp == 3 ? reply_map(c, 1) : reply_array(c, 1);
        return reply_fact(c, &facts[i], c->resp == 3);
    }
    reply_error(c, "Invalid information value");
}
COMMAND(bf_info, .name = "bf.info", .handler = cmd_bf_info, .arity = -2, .flags = CMD_READONLY | CMD_FAST,
        .acl = ACL_BLOOM, .keys = {KEY_AT(1, KEY_RO)},
        .docs = {"bf", "1.0.0", "O(L) for L layers", "key [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]",
                 "Describe a Bloom filter."});
