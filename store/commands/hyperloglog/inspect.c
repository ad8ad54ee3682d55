/* PFDEBUG and PFSELFTEST: looking inside sketches, and checking their code on this CPU. */
#include <math.h>

#include "core/base/buf.h"
#include "core/base/hash.h"
#include "store/commands/hyperloglog/sketch.h"
#include "store/types/hll_sparse.h"

/* Sends the error if it is damaged. Otherwise *sketch is the dense one. */
static enum hll_outcome convert_to_dense(const struct key *key, struct str *sketch) {
    struct sketch_edit edit = sketch_edit(key, *sketch);
    enum hll_outcome outcome = hll_make_dense(&edit.hll);
    if (outcome == HLL_DAMAGED) reply_error(key->call, ERR_DAMAGED_SKETCH);
    if (outcome == HLL_CHANGED) {
        sketch_commit(key, &edit);
        effect_changed_quietly(key, EVENT_STRING, NULL);
    }
    *sketch = hll_str(&edit.hll);
    return outcome;
}

static void reply_registers(struct call *c, struct str sketch) {
    struct hll_registers registers = {0};
    hll_merge_into(&registers, sketch);
    reply_array(c, HLL_REGISTERS);
    for (size_t i = 0; i < HLL_REGISTERS; i++) reply_int(c, registers.ranks[i]);
}

static void reply_runs(struct call *c, struct str sketch) {
    if (hll_is_dense(sketch)) return reply_error(c, "ERR HLL encoding is not sparse");
    const uint8_t *at = (const uint8_t *)sketch.ptr + HLL_HEADER_LEN,
                  *end = (const uint8_t *)sketch.ptr + sketch.len;
    /* Every run holds a register, so this bounds the text that a forged sketch can ask for. */
    if (end - at > 2 * HLL_REGISTERS) return reply_error(c, ERR_DAMAGED_SKETCH);
    struct buf text = {0};
    while (at < end) {
        struct hll_run run = hll_run_at(at, end);
        if (text.len) buf_append(&text, STR(" "));
        if (run.rank)
            buf_printf(&text, "v:%u,%u", run.rank, run.len);
        else
            buf_printf(&text, "%c:%u", run.code_len == 1 ? 'z' : 'Z', run.len);
        at += run.code_len;
    }
    reply_bulk(c, buf_str(&text));
    buf_free(&text);
}

static void cmd_pfdebug(struct call *c) {
    struct key key = call_key(c, 2);
    struct str sketch, action = c->argv[1];
    if (!sketch_find(&key, &sketch)) return;
    if (!sketch.ptr) return reply_error(c, "ERR The specified key does not exist");

    if (STR_IS(action, "ENCODING")) {
        reply_status(c, hll_is_dense(sketch) ? "dense" : "sparse");
    } else if (STR_IS(action, "DECODE")) {
        reply_runs(c, sketch);
    } else if (STR_IS(action, "GETREG")) {
        if (convert_to_dense(&key, &sketch) != HLL_DAMAGED) reply_registers(c, sketch);
    } else if (STR_IS(action, "TODENSE")) {
        enum hll_outcome outcome = convert_to_dense(&key, &sketch);
        if (outcome != HLL_DAMAGED) reply_int(c, outcome == HLL_CHANGED);
    } else {
        reply_errorf(c, "ERR Unknown PFDEBUG subcommand '%.*s'", STR_FMT(action));
    }
}
COMMAND(pfdebug, .name = "pfdebug", .handler = cmd_pfdebug, .arity = 3,
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_ADMIN, .acl = ACL_HYPERLOGLOG,
        .keys = {KEY_AT(2, KEY_RW | KEY_ACCESS)},
        .docs = {"hyperloglog", "2.8.9", "O(1)", "<ENCODING|DECODE|GETREG|TODENSE> key",
                 "Show a HyperLogLog's form, runs or registers, or make it dense."});

static bool sketch_agrees(const struct hll *hll, const struct hll_registers *expected, uint64_t elements) {
    const double tolerance = 6 * 1.04 / sqrt(HLL_REGISTERS); /* Six standard errors. */
    struct hll_registers decoded = {0};
    uint64_t count;
    return hll_merge_into(&decoded, hll_str(hll)) && memcmp(&decoded, expected, sizeof decoded) == 0 &&
           hll_count(hll_str(hll), &count) && count == hll_count_registers(expected) &&
           fabs((double)count - (double)elements) <= 3 + tolerance * (double)elements;
}

/* Grows one sketch through both forms beside plain registers, and compares at each doubling. */
static void cmd_pfselftest(struct call *c) {
    enum { ELEMENTS = 1 << 18 };
    struct sketch_edit edit = sketch_edit(&(struct key){.call = c}, hll_empty());
    struct hll_registers expected = {0};
    uint64_t element = random_u64();
    for (unsigned long added = 1; added <= ELEMENTS; added++, element++) {
        struct hll_sample sample = hll_sample_of((struct str){(const char *)&element, sizeof element});
        hll_add(&edit.hll, sample);
        expected.ranks[sample.index] = MAX(expected.ranks[sample.index], sample.rank);
        if (__builtin_popcountl(added) == 1 && !sketch_agrees(&edit.hll, &expected, added))
            return reply_errorf(c, "TESTFAILED the sketch is wrong after %lu elements", added);
    }
    reply_ok(c);
}
COMMAND(pfselftest, .name = "pfselftest", .handler = cmd_pfselftest, .arity = 1, .flags = CMD_ADMIN,
        .acl = ACL_HYPERLOGLOG,
        .docs = {"hyperloglog", "2.8.9", "O(1)", "",
                 "Check HyperLogLog's two forms and its estimates on random elements."});
