/* Taking from an end, of one list or of the first of several that exists. */
#include "store/commands/list/list_key.h"
#include "store/commands/shared/mpop.h"
#include "store/exec/args.h"
#include "store/exec/block.h"

#define KEY_POPPED (KEY_RW | KEY_ACCESS | KEY_DELETE)

/* As a count: one element, not inside an array. */
enum { BARE = -1 };

/* Returns how many it took: none if they would not fit in a reply. */
static size_t pop(struct call *c, struct list_key *found, enum list_end end, int64_t wanted) {
    size_t count = wanted == BARE ? 1 : MIN((size_t)wanted, list_len(found->list));
    if (wanted != BARE) reply_array(c, count);
    reply_elements(c, list_from(found->list, end), end, count);
    if (count == 0 || reply_overflowed(c)) return 0;
    list_key_drop(found, end, count);
    list_key_changed(found, pop_event(end));
    return count;
}

static void pop_from_key(struct call *c, enum list_end end) {
    if (c->argc > 3) {
        reply_arity_error(c);
        return;
    }
    int64_t wanted = BARE;
    struct list_key found;
    if (c->argc == 3 && !arg_int64_in(c, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &wanted)) return;
    if (!list_key_find(c, 1, &found)) return;
    if (found.list)
        pop(c, &found, end, wanted);
    else if (wanted == BARE)
        reply_null(c);
    else
        reply_null_array(c);
}

static void cmd_lpop(struct call *c) { pop_from_key(c, LIST_HEAD); }
COMMAND(lpop, .name = "lpop", .handler = cmd_lpop, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
        .acl = ACL_LIST, .keys = {KEY_AT(1, KEY_POPPED)}, PREFETCH_LIST(prefetch_head),
        .docs = {"list", "1.0.0", "O(1) for each element", "key [count:int]",
                 "Take elements from the head of a list."});

static void cmd_rpop(struct call *c) { pop_from_key(c, LIST_TAIL); }
COMMAND(rpop, .name = "rpop", .handler = cmd_rpop, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
        .acl = ACL_LIST, .keys = {KEY_AT(1, KEY_POPPED)}, PREFETCH_LIST(prefetch_tail),
        .docs = {"list", "1.0.0", "O(1) for each element", "key [count:int]",
                 "Take elements from the tail of a list."});

/* False, with nothing sent, if none of the keys exists. */
static bool pop_from_first(struct call *c, const struct mpop *ask) {
    enum list_end end = ask->end ? LIST_TAIL : LIST_HEAD;
    for (int i = ask->first_key; i < ask->first_key + ask->key_count; i++) {
        struct list_key found;
        if (!list_key_find(c, i, &found)) return true;
        if (!found.list) continue;
        reply_array(c, 2);
        reply_bulk(c, c->argv[i]);
        size_t count = pop(c, &found, end, ask->count);
        struct str plain_pop = end == LIST_HEAD ? STR("LPOP") : STR("RPOP");
        if (count && ask->count == BARE) EFFECT_RESTATE(c, plain_pop, c->argv[i]);
        if (count && ask->count != BARE) EFFECT_RESTATE(c, plain_pop, c->argv[i], INT_STR((int64_t)count));
        return true;
    }
    return false;
}

static void pop_or_block(struct call *c, const struct mpop *ask, int timeout_at) {
    struct block_spec spec = {.first_key = ask->first_key, .key_count = ask->key_count, .kind = KIND_LIST};
    if (arg_timeout_seconds(c, timeout_at, &spec.timeout_us) && !pop_from_first(c, ask)) call_block(c, &spec);
}

static void pop_one_or_block(struct call *c, enum list_end end) {
    struct mpop ask = {.first_key = 1, .key_count = c->argc - 2, .end = end == LIST_TAIL, .count = BARE};
    pop_or_block(c, &ask, c->argc - 1);
}

static void cmd_blpop(struct call *c) { pop_one_or_block(c, LIST_HEAD); }
COMMAND(blpop, .name = "blpop", .handler = cmd_blpop, .arity = -3, .flags = CMD_WRITE | CMD_BLOCKING,
        .acl = ACL_LIST, .keys = {KEYS_FROM(1, -2, 1, KEY_POPPED)}, PREFETCH_LIST(prefetch_head),
        .docs = {"list", "2.0.0", "O(1) for each key", "key... timeout:double",
                 "Take the head of the first of these lists that exists, or wait for one."});

static void cmd_brpop(struct call *c) { pop_one_or_block(c, LIST_TAIL); }
COMMAND(brpop, .name = "brpop", .handler = cmd_brpop, .arity = -3, .flags = CMD_WRITE | CMD_BLOCKING,
        .acl = ACL_LIST, .keys = {KEYS_FROM(1, -2, 1, KEY_POPPED)}, PREFETCH_LIST(prefetch_tail),
        .docs = {"list", "2.0.0", "O(1) for each key", "key... timeout:double",
                 "Take the tail of the first of these lists that exists, or wait for one."});

static void cmd_lmpop(struct call *c) {
    struct mpop ask;
    if (mpop_parse(c, 1, STR("LEFT"), STR("RIGHT"), &ask) && !pop_from_first(c, &ask)) reply_null_array(c);
}
COMMAND(lmpop, .name = "lmpop", .handler = cmd_lmpop, .arity = -4, .flags = CMD_WRITE, .acl = ACL_LIST,
        .keys = {KEYS_COUNTED_AT(1, KEY_POPPED)},
        .docs = {"list", "7.0.0", "O(1) for each key and element",
                 "numkeys:int key... <LEFT|RIGHT> [COUNT count:int]",
                 "Take elements from an end of the first of these lists that exists."});

static void cmd_blmpop(struct call *c) {
    struct mpop ask;
    if (mpop_parse(c, 2, STR("LEFT"), STR("RIGHT"), &ask)) pop_or_block(c, &ask, 1);
}
COMMAND(blmpop, .name = "blmpop", .handler = cmd_blmpop, .arity = -5, .flags = CMD_WRITE | CMD_BLOCKING,
        .acl = ACL_LIST, .keys = {KEYS_COUNTED_AT(2, KEY_POPPED)},
        .docs = {"list", "7.0.0", "O(1) for each key and element",
                 "timeout:double numkeys:int key... <LEFT|RIGHT> [COUNT count:int]",
                 "Like LMPOP, but wait if no list exists."});
