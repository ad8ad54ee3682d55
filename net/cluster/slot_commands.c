/* The CLUSTER subcommands about keys and their slots. */
#include <stdlib.h>

#include "net/cluster/commands.h"
#include "store/cluster/slot_keys.h"
#include "store/exec/args.h"

static bool parse_slot(struct str text, int64_t *slot) {
    return parse_int64(text, slot) && *slot >= 0 && *slot < SLOT_COUNT;
}

static void add_range(const struct str bounds[2], struct slot_set *slots, struct buf *why) {
    int64_t first, last;
    if (!parse_slot(bounds[0], &first) || !parse_slot(bounds[1], &last)) return buf_printf(why, ERR_BAD_SLOT);
    if (first > last)
        return buf_printf(why, "ERR start slot number %ld is greater than end slot number %ld", first, last);
    for (int slot = (int)first; slot <= last; slot++) {
        if (slot_set_has(slots, slot)) return buf_printf(why, "ERR Slot %d specified multiple times", slot);
        slot_set_add(slots, slot);
    }
}

bool parse_slot_ranges(const struct str *bounds, size_t count, struct slot_set *slots, struct buf *why) {
    for (size_t i = 0; i < count && !why->len; i++) add_range(bounds + 2 * i, slots, why);
    return !why->len;
}

static void cmd_keyslot(struct call *c) { reply_int(c, key_slot(c->argv[2])); }
CLUSTER_COMMAND(keyslot, "keyslot", .arity = 3, .span = SPAN_CALLER, .flags = CLUSTER_ASKS,
                .docs = {"cluster", "3.0.0", "O(N) in the key's length", "name",
                         "Give the slot that a key belongs to."});

/* Keys that have left, or are still arriving, do not count. */
static uint64_t count_in(int slot) {
    return routes_own(slot) || routes.own_group == GROUP_NONE ? slot_keys_count(slot) : 0;
}

static void cmd_countkeysinslot(struct call *c) {
    int64_t slot;
    if (arg_int64(c, 2, &slot) && arg_int64_in(c, 2, 0, SLOT_COUNT - 1, "ERR Invalid slot", &slot))
        reply_int(c, (int64_t)count_in((int)slot));
}
CLUSTER_COMMAND(countkeysinslot, "countkeysinslot", .arity = 3, .span = SPAN_EVERYTHING, .flags = CMD_STALE,
                .docs = {"cluster", "3.0.0", "O(1)", "slot:int", "Count this node's keys in a slot."});

static void reply_key(void *c, const struct entry *entry) { reply_bulk(c, entry_key(entry)); }

static void cmd_getkeysinslot(struct call *c) {
    int64_t slot, most;
    if (!arg_int64(c, 2, &slot) || !arg_int64(c, 3, &most)) return;
    if (slot < 0 || slot >= SLOT_COUNT || most < 0)
        return reply_error(c, "ERR Invalid slot or number of keys");
    uint64_t count = MIN(count_in((int)slot), (uint64_t)most);
    reply_array(c, count);
    slot_keys_visit((int)slot, count, reply_key, c);
}
CLUSTER_COMMAND(getkeysinslot, "getkeysinslot", .arity = 4, .span = SPAN_EVERYTHING, .flags = CMD_STALE,
                .tips = CLUSTER_VARIES,
                .docs = {"cluster", "3.0.0",
                         "O(count), after O(N) in all keys for the first call in a minute",
                         "slot:int count:int", "List some of this node's keys in a slot."});

struct slot_stat {
    int slot;
    int64_t count, rank;
};

struct stats_query {
    int64_t first, last, limit;
    int direction; /* Of the order by count: 1, -1, or 0 for the order of the slots. */
};

static bool parse_range(struct call *c, struct stats_query *query) {
    if (!arg_int64_in(c, 3, 0, SLOT_COUNT - 1, ERR_BAD_SLOT, &query->first) ||
        !arg_int64_in(c, 4, 0, SLOT_COUNT - 1, ERR_BAD_SLOT, &query->last))
        return false;
    if (query->first > query->last)
        reply_errorf(c, "ERR Start slot number %ld is greater than end slot number %ld", query->first,
                     query->last);
    return query->first <= query->last;
}

enum { LIMIT = 1 << 0, ASC = 1 << 1, DESC = 1 << 2 };
static const struct opt_table order_opts = {
    .opts = {
        {.word = STR_INIT("LIMIT"), .bit = LIMIT, .excludes = LIMIT, .values = 1},
        {.word = STR_INIT("ASC"), .bit = ASC, .excludes = ASC | DESC},
        {.word = STR_INIT("DESC"), .bit = DESC, .excludes = DESC},
    }};

static bool parse_order(struct call *c, struct stats_query *query) {
    struct opts opts;
    if (!STR_IS(c->argv[3], "key-count")) {
        reply_error(c, "ERR Unrecognized sort metric for ORDERBY.");
        return false;
    }
    if (!opts_parse(c, 4, &order_opts, &opts)) return false;
    query->direction = opts.given & ASC ? 1 : -1;
    return !(opts.given & LIMIT) ||
           arg_int64_in(c, opts_value(&opts, LIMIT), 1, SLOT_COUNT,
                        "ERR Limit has to lie in between 1 and 16384 (maximum number of slots).",
                        &query->limit);
}

static int by_rank(const void *first, const void *second) {
    const struct slot_stat *a = first, *b = second;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank) : a->slot - b->slot;
}

static void cmd_slot_stats(struct call *c) {
    struct stats_query query = {.last = SLOT_COUNT - 1, .limit = SLOT_COUNT};
    bool ranged = c->argc == 5 && STR_IS(c->argv[2], "SLOTSRANGE");
    if (!ranged && !STR_IS(c->argv[2], "ORDERBY")) return reply_subcommand_error(c);
    if (!(ranged ? parse_range : parse_order)(c, &query)) return;

    struct slot_stat *stats = call_scratch(c, SLOT_COUNT * sizeof *stats);
    size_t count = 0;
    for (int slot = (int)query.first; slot <= query.last; slot++) {
        int64_t keys = (int64_t)slot_keys_count(slot);
        if (routes_own(slot)) stats[count++] = (struct slot_stat){slot, keys, keys * query.direction};
    }
    qsort(stats, count, sizeof *stats, by_rank);
    count = MIN(count, (size_t)query.limit);
    reply_array(c, count);
    for (size_t i = 0; i < count; i++) {
        reply_array(c, 2);
        reply_int(c, stats[i].slot);
        reply_map(c, 1);
        reply_bulk(c, STR("key-count"));
        reply_int(c, stats[i].count);
    }
}
CLUSTER_COMMAND(slot_stats, "slot-stats", .arity = -4, .span = SPAN_EVERYTHING, .flags = CLUSTER_ASKS,
                .tips = CLUSTER_VARIES " request_policy:all_shards",
                .docs = {
                    "cluster", "8.2.0", "O(N log N) in the slots",
                    "<SLOTSRANGE start-slot:int end-slot:int|ORDERBY metric [LIMIT limit:int] [ASC|DESC]>",
                    "Count the keys of this node's slots, for a range or for the fullest."});
