/* Reading a hash without naming its fields: all of them, by cursor, or at random. */
#include "store/commands/hash/open.h"
#include "store/commands/shared/sample.h"
#include "store/commands/shared/value_scan.h"

enum { BATCH = 32 };

static void cmd_hlen(struct call *c) {
    struct open_hash h;
    if (open_hash(c, &h)) reply_int(c, (int64_t)hash_count(h.hash));
}
HASH_COMMAND(hlen, .handler = cmd_hlen, .arity = 2, .flags = CMD_READONLY | CMD_FAST,
             .keys = {KEY_AT(1, KEY_RO)}, .docs = {"hash", "2.0.0", "O(1)", "key", "Count a hash's fields."});

static ALWAYS_INLINE void reply_all(struct call *c, bool names, bool values) {
    struct open_hash h;
    if (!open_hash(c, &h)) return;
    if (values) reply_expect_dict(c, hash_dict(h.hash), (1 + names) * hash_count(h.hash));
    bool count_known = !has_expired(c, hash_next_deadline(h.hash));
    if (count_known) (names && values ? reply_map : reply_array)(c, hash_count(h.hash));

    size_t mark = reply_mark(c), live = 0;
    struct packed_pos at = packed_begin();
    for (size_t count = BATCH; count == BATCH && !reply_overflowed(c);) {
        struct hash_field fields[BATCH];
        count = hash_read(h.hash, &at, fields, BATCH);
        for (size_t i = 0; i < count; i++) {
            if (has_expired(c, fields[i].deadline_ms)) continue;
            if (names) reply_item(c, fields[i].name);
            if (values) reply_item(c, fields[i].value);
            live++;
        }
    }
    if (!count_known) (names && values ? reply_map_at : reply_array_at)(c, mark, live);
}

static void cmd_hgetall(struct call *c) { reply_all(c, true, true); }
static void cmd_hkeys(struct call *c) { reply_all(c, true, false); }
static void cmd_hvals(struct call *c) { reply_all(c, false, true); }

#define LISTING_COMMAND(id, summary)                                                                         \
    HASH_COMMAND(id, .handler = cmd_##id, .arity = 2, .flags = CMD_READONLY,                                 \
                 .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .prefetch = prefetch_hash,                        \
                 .tips = "nondeterministic_output_order",                                                    \
                 .docs = {"hash", "2.0.0", "O(N) in the size of the hash", "key", summary})
LISTING_COMMAND(hgetall, "Read a whole hash.");
LISTING_COMMAND(hkeys, "Read the name of every field of a hash.");
LISTING_COMMAND(hvals, "Read the value of every field of a hash.");

static void scan_field(struct scan *scan, struct hash_field field) {
    struct str name = PACKED_STR(field.name);
    if (has_expired(scan->call, field.deadline_ms) || !scan_matches(scan, name)) return;
    scan_reply_bulk(scan, name);
    if (!scan->no_values) scan_reply_bulk(scan, PACKED_STR(field.value));
}

static void scan_ref(struct scan *scan, const void *hash, uint32_t ref) {
    scan_field(scan, hash_at(hash, ref));
}

static void cmd_hscan(struct call *c) {
    struct scan scan;
    struct open_hash h;
    if (!scan_begin(c, 2, &scan) || !open_hash(c, &h)) return;
    if (h.hash && !scan_parse_options(&scan, 3, SCAN_TAKES_NOVALUES)) return;
    if (hash_dict(h.hash)) {
        scan_finish(&scan, dict_scan(&scan, hash_dict(h.hash), scan_ref, h.hash));
        return;
    }
    if (is_packed_table(h.hash)) {
        scan_finish(&scan, packed_table_scan_reply(&scan, (const struct packed_table *)h.hash));
        return;
    }
    struct packed_pos at = packed_begin();
    for (struct hash_field field; hash_read(h.hash, &at, &field, 1);) scan_field(&scan, field);
    scan_finish(&scan, 0);
}
HASH_COMMAND(hscan, .handler = cmd_hscan, .arity = -3, .flags = CMD_READONLY,
             .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .prefetch = prefetch_hash,
             .tips = "nondeterministic_output",
             .docs = {"hash", "2.8.0", "O(COUNT) per call",
                      "key cursor:int [MATCH pattern] [COUNT count:int] [NOVALUES]",
                      "Read a hash a few fields at a time."});

struct picker {
    const struct hash *hash;
    struct hash_field *decoded; /* Optional: every field, by position. */
};

static void reply_pick(struct call *c, void *context, uint32_t pick, bool paired) {
    const struct picker *picker = context;
    struct hash_field field = picker->decoded ? picker->decoded[pick] : hash_at(picker->hash, pick);
    reply_item(c, field.name);
    if (paired) reply_item(c, field.value);
}

static bool prefetch_draw(struct lookahead *ahead) {
    const struct dict *dict = hash_dict(ahead->value);
    return dict ? sample_look_ahead(ahead, dict, false) : prefetch_hash(ahead);
}

static void cmd_hrandfield(struct call *c) {
    struct sample_args args;
    struct open_hash h;
    if (!arg_sample(c, "WITHVALUES", &args) || !open_hash(c, &h)) return;
    struct hash *copy = expire_all(&h);

    struct population population = population_of(hash_count(h.hash), hash_dict(h.hash));
    struct picker picker = {h.hash};
    if (sample_suits_decoding(&population, args.count)) {
        picker.decoded = call_scratch(c, population.size * sizeof *picker.decoded);
        struct packed_pos at = packed_begin();
        hash_read(h.hash, &at, picker.decoded, population.size);
    }
    reply_sample(c, &args, &population, reply_pick, &picker);
    if (copy) db_discard(&h.key, KIND_HASH, copy);
}
HASH_COMMAND(hrandfield, .handler = cmd_hrandfield, .arity = -2, .flags = CMD_READONLY,
             .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .prefetch = prefetch_draw,
             .tips = "nondeterministic_output",
             .docs = {"hash", "6.2.0", "O(1) per field returned", "key [count:int [WITHVALUES]]",
                      "Draw fields of a hash at random. A negative count allows repeats."});
