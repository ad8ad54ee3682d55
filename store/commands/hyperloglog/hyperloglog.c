#include "store/commands/hyperloglog/sketch.h"

static bool prefetch_registers(struct lookahead *ahead) {
    enum { ELEMENTS_MAX = 16 };
    const struct blob *blob = ahead->value;
    if (blob->len != HLL_DENSE_LEN) return false;
    for (int i = 2; i < MIN(ahead->argc, 2 + ELEMENTS_MAX); i++)
        PREFETCH(blob->bytes + hll_dense_offset(hll_sample_of(ahead->argv[i]).index));
    return false;
}

static void cmd_pfadd(struct call *c) {
    struct key key = call_key(c, 1);
    struct str sketch;
    if (!sketch_find(&key, &sketch)) return;

    bool changed = !sketch.ptr;
    struct sketch_edit edit = sketch_edit(&key, sketch);
    for (int i = 2; i < c->argc; i++) {
        enum hll_outcome outcome = hll_add(&edit.hll, hll_sample_of(c->argv[i]));
        if (outcome == HLL_DAMAGED) return reply_error(c, ERR_DAMAGED_SKETCH);
        changed |= outcome == HLL_CHANGED;
    }
    if (changed) {
        sketch_commit(&key, &edit);
        effect_changed(&key, EVENT_STRING, "pfadd");
    }
    reply_int(c, changed);
}
COMMAND(pfadd, .name = "pfadd", .handler = cmd_pfadd, .arity = -2,
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HYPERLOGLOG,
        .keys = {KEY_AT(1, KEY_RW | KEY_INSERT)}, .prefetch = prefetch_registers,
        .prefetch_type = KIND_STRING,
        .docs = {"hyperloglog", "2.8.9", "O(N) for N elements", "key [element...]",
                 "Show elements to a HyperLogLog, and say whether it changed."});

struct sketch_union {
    struct hll_registers registers;
    struct str first; /* As sketch_find() gives it. */
    bool any_dense;
};

/* Merges every argument's sketch. False, with the error sent, if one is not sound. */
static bool merge_arguments(struct call *c, struct sketch_union *merged) {
    for (int i = 1; i < c->argc; i++) {
        struct key key = call_key(c, i);
        struct str sketch;
        if (!sketch_find(&key, &sketch)) return false;
        if (!sketch.ptr) continue;
        if (i == 1) merged->first = sketch;
        merged->any_dense |= hll_is_dense(sketch);
        if (!hll_merge_into(&merged->registers, sketch)) {
            reply_error(c, ERR_DAMAGED_SKETCH);
            return false;
        }
    }
    return true;
}

static NOINLINE void count_union(struct call *c) {
    struct sketch_union merged = {0};
    if (merge_arguments(c, &merged)) reply_int(c, (int64_t)hll_count_registers(&merged.registers));
}

static void cmd_pfcount(struct call *c) {
    if (c->argc > 2) return count_union(c);
    struct key key = call_key(c, 1);
    struct str sketch;
    uint64_t count = 0;
    if (!sketch_find(&key, &sketch)) return;
    if (sketch.ptr && !hll_cached_count(sketch, &count)) {
        if (!hll_count(sketch, &count)) return reply_error(c, ERR_DAMAGED_SKETCH);
        /* GET shows the cached count, so storing it is a write, though one without an event. */
        hll_cache_count(db_edit_string(&key, sketch.len), count);
        effect_changed(&key, EVENT_STRING, NULL);
    }
    reply_int(c, (int64_t)count);
}
COMMAND(
    pfcount, .name = "pfcount", .handler = cmd_pfcount, .arity = -2, .flags = CMD_READONLY | CMD_MAY_WRITE,
    .acl = ACL_HYPERLOGLOG, .keys = {KEYS_FROM(1, -1, 1, KEY_RW | KEY_ACCESS)},
    .docs = {
        "hyperloglog", "2.8.9", "O(N) for N keys", "key...",
        "Estimate how many distinct elements some HyperLogLogs have seen, with a standard error of 0.81%."});

static void cmd_pfmerge(struct call *c) {
    struct sketch_union merged = {0};
    if (!merge_arguments(c, &merged)) return;

    struct key key = call_key(c, 1);
    struct sketch_edit edit = sketch_edit(&key, merged.first);
    if (merged.any_dense) hll_make_dense(&edit.hll);
    hll_raise_to(&edit.hll, &merged.registers);
    sketch_commit(&key, &edit);
    effect_changed(&key, EVENT_STRING, "pfadd");
    reply_ok(c);
}
COMMAND(pfmerge, .name = "pfmerge", .handler = cmd_pfmerge, .arity = -2,
        .flags = CMD_WRITE | CMD_READS_TOO | CMD_DENYOOM, .acl = ACL_HYPERLOGLOG,
        .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_INSERT), KEYS_FROM(2, -1, 1, KEY_RO | KEY_ACCESS)},
        .docs = {"hyperloglog", "2.8.9", "O(N) for N keys", "destkey:key [sourcekey:key...]",
                 "Show a HyperLogLog everything that some others have seen."});
