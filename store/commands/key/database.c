/* Commands on whole databases. */
#include "store/cluster/routes.h"
#include "store/cluster/slot_keys.h"
#include "store/commands/shared/scan.h"
#include "store/exec/args.h"
#include "store/exec/command.h"
#include "store/exec/effect.h"
#include "store/keyspace/keyspace.h"

static void reply_key_if_wanted(void *context, const struct entry *entry) {
    struct scan *scan = context;
    if (routes_hide(entry_key(entry))) return;
    if (scan->type && !str_equal_nocase(*scan->type, str_of(value_types[entry->kind].name))) return;
    if (scan_matches(scan, entry_key(entry))) scan_reply_bulk(scan, entry_key(entry));
}

static void cmd_keys(struct call *c) {
    struct scan scan = {.call = c};
    size_t mark = reply_mark(c);
    scan_set_pattern(&scan, &c->argv[1]);
    keyspace_each(c, reply_key_if_wanted, &scan);
    reply_array_at(c, mark, scan.replied);
}
COMMAND(matching_keys, .name = "keys", .handler = cmd_keys, .arity = 2, .span = SPAN_EVERYTHING,
        .flags = CMD_READONLY, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
        .tips = "request_policy:all_shards nondeterministic_output_order",
        .docs = {"generic", "1.0.0", "O(N) for N keys in the database", "pattern",
                 "List every key that matches a glob pattern."});

static void cmd_scan(struct call *c) {
    struct scan scan;
    if (!scan_begin(c, 1, &scan) || !scan_parse_options(&scan, 2, SCAN_TAKES_TYPE)) return;
    scan_finish(&scan, keyspace_scan(c, scan.cursor, scan.count, reply_key_if_wanted, &scan));
}
COMMAND(
    scan, .name = "scan", .handler = cmd_scan, .arity = -2, .span = SPAN_EVERYTHING, .flags = CMD_READONLY,
    .acl = ACL_KEYSPACE, .tips = "nondeterministic_output request_policy:special response_policy:special",
    .docs = {
        "generic", "2.8.0", "O(count) a call", "cursor:int [MATCH pattern] [COUNT count:int] [TYPE type]",
        "List some keys and the cursor that continues the list. A key present throughout is never missed."});

/* Without the keys that a cluster node is taking in or has given away. */
static size_t listed_key_count(struct call *c) {
    size_t count = keyspace_size(c, c->db_index);
    for (int i = 0; routes.enabled && i < shard_count; i++) count -= slot_keys_foreign(&shards[i].dbs->keys);
    return count;
}

struct lottery {
    const struct entry *winner;
    uint64_t entrants;
};

static void enter_lottery(void *context, const struct entry *entry) {
    struct lottery *lottery = context;
    if (!routes_hide(entry_key(entry)) && !random_below(++lottery->entrants)) lottery->winner = entry;
}

static const struct entry *draw_listed_key(struct call *c) {
    enum { DRAWS_MAX = 1000 };
    if (!listed_key_count(c)) return NULL;
    for (int draws = 0; draws < DRAWS_MAX; draws++) {
        const struct entry *entry = keyspace_random(c);
        if (!entry || !routes_hide(entry_key(entry))) return entry;
    }
    struct lottery lottery = {0};
    keyspace_each(c, enter_lottery, &lottery);
    return lottery.winner;
}

static void cmd_randomkey(struct call *c) {
    const struct entry *entry = draw_listed_key(c);
    if (!entry) return reply_null(c);
    reply_bulk(c, entry_key(entry));
}
COMMAND(randomkey, .name = "randomkey", .handler = cmd_randomkey, .arity = 1, .span = SPAN_EVERYTHING,
        .flags = CMD_READONLY, .acl = ACL_KEYSPACE,
        .tips = "request_policy:all_shards response_policy:special nondeterministic_output",
        .docs = {"generic", "1.0.0", "O(1)", "", "Name a key picked at random."});

static void cmd_dbsize(struct call *c) { reply_int(c, (int64_t)listed_key_count(c)); }
COMMAND(dbsize, .name = "dbsize", .handler = cmd_dbsize, .arity = 1, .span = SPAN_EVERYTHING,
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_KEYSPACE,
        .tips = "request_policy:all_shards response_policy:agg_sum",
        .docs = {"server", "1.0.0", "O(1)", "", "Count the keys of the current database."});

static void flush(struct call *c, int first_db, int last_db) {
    bool at_once = c->argc == 2 && STR_IS(c->argv[1], "SYNC");
    if (c->argc > 2 || (c->argc == 2 && !at_once && !STR_IS(c->argv[1], "ASYNC")))
        return reply_error(c, ERR_SYNTAX);
    for (int db_index = first_db; db_index <= last_db; db_index++) keyspace_flush(c, db_index, at_once);
    effect_changed_all(c);
    reply_ok(c);
}

#define FLUSH_COMMAND(id, summary)                                                                           \
    COMMAND(id, .name = #id, .handler = cmd_##id, .arity = -1, .span = SPAN_EVERYTHING, .flags = CMD_WRITE,  \
            .acl = ACL_KEYSPACE | ACL_DANGEROUS,                                                             \
            .tips = "request_policy:all_shards response_policy:all_succeeded",                               \
            .docs = {"server", "1.0.0", "O(N) for N keys", "[ASYNC|SYNC]",                                   \
                     summary " Only SYNC waits for the memory to be freed."})

static void cmd_flushdb(struct call *c) { flush(c, c->db_index, c->db_index); }
FLUSH_COMMAND(flushdb, "Empty the current database.");

static void cmd_flushall(struct call *c) { flush(c, 0, db_count() - 1); }
FLUSH_COMMAND(flushall, "Empty every database.");

static void cmd_swapdb(struct call *c) {
    if (routes.enabled) return reply_error(c, "ERR SWAPDB is not allowed in cluster mode");
    int64_t first, second;
    if (!arg_int64_in(c, 1, INT32_MIN, INT32_MAX, "ERR invalid first DB index", &first) ||
        !arg_int64_in(c, 2, INT32_MIN, INT32_MAX, "ERR invalid second DB index", &second))
        return;
    if (MIN(first, second) < 0 || MAX(first, second) >= db_count()) return reply_error(c, ERR_DB_RANGE);
    if (first != second) {
        keyspace_swap(c, (int)first, (int)second);
        effect_changed_all(c);
    }
    reply_ok(c);
}
COMMAND(swapdb, .name = "swapdb", .handler = cmd_swapdb, .arity = 3, .span = SPAN_EVERYTHING,
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
        .docs = {"server", "4.0.0", "O(N) for N watched or awaited keys", "index1:int index2:int",
                 "Exchange the contents of two databases, for all clients at once."});
