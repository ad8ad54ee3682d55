/* Taking members from either end, at once or when there are some. */
#include "store/commands/shared/mpop.h"
#include "store/commands/zset/common.h"
#include "store/exec/block.h"

static const char *pop_name(bool highest) { return highest ? "zpopmax" : "zpopmin"; }

static size_t count_to_pop(const struct entry *entry, int64_t wanted) {
    return entry ? MIN((size_t)wanted, zset_count(entry_value(entry))) : 0;
}

/* The caller has written the header. False if the reply is too large, and then nothing is removed. */
static bool pop(const struct key *key, struct entry *entry, bool highest, size_t count,
                enum item_shape shape) {
    const struct zset *zset = entry_value(entry);
    struct zset_span span = zset_span_by_rank(highest ? zset_count(zset) - count : 0, count);
    reply_span(key->call, zset, span, highest, shape);
    if (reply_overflowed(key->call)) return false;
    remove_span_at_key(key, entry, span, pop_name(highest));
    return true;
}

static void pop_one_key(struct call *c, bool highest) {
    if (c->argc > 3) {
        reply_error(c, ERR_SYNTAX);
        return;
    }
    int64_t wanted = 1;
    if (c->argc == 3 && !arg_int64_in(c, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &wanted)) return;
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!db_find_kind(&key, KIND_ZSET, &entry)) return;
    size_t count = count_to_pop(entry, wanted);
    enum item_shape shape = c->argc == 3 ? shape_for(c, true) : SHAPE_FLAT;
    reply_items_header(c, count, shape);
    if (count) pop(&key, entry, highest, count, shape);
}

/* Pops from the first of the keys that exists. False, with no reply, if none does. */
static bool pop_first_key(struct call *c, const struct mpop *from, enum item_shape shape) {
    for (int i = 0; i < from->key_count; i++) {
        struct key key = call_key(c, from->first_key + i);
        struct entry *entry;
        if (!db_find_kind(&key, KIND_ZSET, &entry)) return true;
        if (!entry) continue;
        size_t count = count_to_pop(entry, from->count);
        reply_array(c, shape == SHAPE_FLAT ? 3 : 2);
        reply_bulk(c, key.name);
        if (shape == SHAPE_NESTED) reply_array(c, count);
        if (pop(&key, entry, from->end, count, shape))
            EFFECT_RESTATE(c, from->end ? STR("ZPOPMAX") : STR("ZPOPMIN"), key.name, INT_STR((int64_t)count));
        return true;
    }
    return false;
}

static void pop_or_block(struct call *c, const struct mpop *from, int timeout_at, enum item_shape shape) {
    struct block_spec spec = {.first_key = from->first_key, .key_count = from->key_count, .kind = KIND_ZSET};
    if (arg_timeout_seconds(c, timeout_at, &spec.timeout_us) && !pop_first_key(c, from, shape))
        call_block(c, &spec);
}

static void pop_one_or_block(struct call *c, bool highest) {
    struct mpop from = {.first_key = 1, .key_count = c->argc - 2, .end = highest, .count = 1};
    pop_or_block(c, &from, c->argc - 1, SHAPE_FLAT);
}

/* The ends of a large set are in the cache already. */
static bool prefetch_ends(struct lookahead *ahead) {
    return zset_is_packed(ahead->value) && zset_scout_rank(scout_of(ahead), ahead->value, 0);
}

#define POPPED (KEY_RW | KEY_ACCESS | KEY_DELETE)

static void cmd_zpopmin(struct call *c) { pop_one_key(c, false); }
COMMAND(zpopmin, .name = "zpopmin", .handler = cmd_zpopmin, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, POPPED)}, ZSET_PREFETCH(prefetch_ends),
        .docs = {"sorted-set", "5.0.0", "O(log N + M) for M members taken", "key [count:int]",
                 "Take out the lowest members."});

static void cmd_zpopmax(struct call *c) { pop_one_key(c, true); }
COMMAND(zpopmax, .name = "zpopmax", .handler = cmd_zpopmax, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
        .acl = ACL_SORTEDSET, .keys = {KEY_AT(1, POPPED)}, ZSET_PREFETCH(prefetch_ends),
        .docs = {"sorted-set", "5.0.0", "O(log N + M) for M members taken", "key [count:int]",
                 "Take out the highest members."});

static void cmd_zmpop(struct call *c) {
    struct mpop from;
    if (mpop_parse(c, 1, STR("MIN"), STR("MAX"), &from) && !pop_first_key(c, &from, SHAPE_NESTED))
        reply_null_array(c);
}
COMMAND(zmpop, .name = "zmpop", .handler = cmd_zmpop, .arity = -4, .flags = CMD_WRITE, .acl = ACL_SORTEDSET,
        .keys = {KEYS_COUNTED_AT(1, POPPED)},
        .docs = {"sorted-set", "7.0.0", "O(K + log N + M) for K keys and M members taken",
                 "numkeys:int key... <MIN|MAX> [COUNT count:int]",
                 "Take members from one end of the first sorted set that has any."});

static void cmd_bzpopmin(struct call *c) { pop_one_or_block(c, false); }
COMMAND(bzpopmin, .name = "bzpopmin", .handler = cmd_bzpopmin, .arity = -3,
        .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST, .acl = ACL_SORTEDSET,
        .keys = {KEYS_FROM(1, -2, 1, POPPED)}, ZSET_PREFETCH(prefetch_ends),
        .docs = {"sorted-set", "5.0.0", "O(K + log N) for K keys", "key... timeout:double",
                 "Wait until one of these sorted sets has a member, and take its lowest."});

static void cmd_bzpopmax(struct call *c) { pop_one_or_block(c, true); }
COMMAND(bzpopmax, .name = "bzpopmax", .handler = cmd_bzpopmax, .arity = -3,
        .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST, .acl = ACL_SORTEDSET,
        .keys = {KEYS_FROM(1, -2, 1, POPPED)}, ZSET_PREFETCH(prefetch_ends),
        .docs = {"sorted-set", "5.0.0", "O(K + log N) for K keys", "key... timeout:double",
                 "Wait until one of these sorted sets has a member, and take its highest."});

static void cmd_bzmpop(struct call *c) {
    struct mpop from;
    if (mpop_parse(c, 2, STR("MIN"), STR("MAX"), &from)) pop_or_block(c, &from, 1, SHAPE_NESTED);
}
COMMAND(bzmpop, .name = "bzmpop", .handler = cmd_bzmpop, .arity = -5, .flags = CMD_WRITE | CMD_BLOCKING,
        .acl = ACL_SORTEDSET, .keys = {KEYS_COUNTED_AT(2, POPPED)},
        .docs = {"sorted-set", "7.0.0", "O(K + log N + M) for K keys and M members taken",
                 "timeout:double numkeys:int key... <MIN|MAX> [COUNT count:int]",
                 "Wait until one of these sorted sets has members, and take some from one end."});
