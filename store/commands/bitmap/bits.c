/* Single bits, and counting and searching in ranges of them. */
#include "store/commands/bitmap/offset.h"
#include "store/commands/string/range.h"
#include "store/types/bitmap.h"

static bool prefetch_named_bit(struct lookahead *ahead) {
    prefetch_bit(ahead->value, ahead->argv[2], 0);
    return false;
}

static void cmd_getbit(struct call *c) {
    uint64_t offset;
    if (!parse_bit_offset(c->argv[2], 0, string_len_max(c), &offset)) return reply_error(c, ERR_BIT_OFFSET);
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (db_find_kind(&key, KIND_STRING, &entry)) reply_int(c, bitmap_get(string_or_empty(entry), offset));
}
COMMAND(getbit, .name = "getbit", .handler = cmd_getbit, .arity = 3, .flags = CMD_READONLY | CMD_FAST,
        .acl = ACL_BITMAP, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .prefetch = prefetch_named_bit,
        .prefetch_type = KIND_STRING,
        .docs = {"bitmap", "2.2.0", "O(1)", "key offset:int",
                 "Read one bit of a string. Past the end it is 0."});

static void cmd_setbit(struct call *c) {
    uint64_t offset;
    if (!parse_bit_offset(c->argv[2], 0, string_len_max(c), &offset)) return reply_error(c, ERR_BIT_OFFSET);
    int64_t bit;
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!arg_int64_in(c, 3, 0, 1, "ERR bit is not an integer or out of range", &bit) ||
        !db_find_kind(&key, KIND_STRING, &entry))
        return;

    struct str map = string_or_empty(entry);
    size_t len = MAX(map.len, bitmap_bytes_for(offset + 1));
    bool old = bitmap_get(map, offset);
    char *bytes = db_edit_string(&key, len);
    if (old != bit) bitmap_flip(bytes, offset);
    if (old != bit || len > map.len) effect_changed(&key, EVENT_STRING, "setbit");
    reply_int(c, old);
}
COMMAND(setbit, .name = "setbit", .handler = cmd_setbit, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM,
        .acl = ACL_BITMAP, .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)},
        .prefetch = prefetch_named_bit, .prefetch_type = KIND_STRING,
        .docs = {"bitmap", "2.2.0", "O(1), plus any padding", "key offset:int value:int",
                 "Write one bit of a string, padding it with zeros to get there, and return the old bit."});

struct range_args {
    int64_t start, stop;
    unsigned unit_bits;
};

#define WHOLE_STRING ((struct range_args){0, -1, 8})

static bool arg_unit(struct call *c, int index, struct range_args *args) {
    if (index >= c->argc || STR_IS(c->argv[index], "BYTE")) return true;
    args->unit_bits = 1;
    if (STR_IS(c->argv[index], "BIT")) return true;
    reply_error(c, ERR_SYNTAX);
    return false;
}

static struct index_range bits_in(struct str map, struct range_args args) {
    struct index_range range = string_range_of(args.start, args.stop, map.len * 8 / args.unit_bits);
    return (struct index_range){range.first * args.unit_bits, range.count * args.unit_bits};
}

static void cmd_bitcount(struct call *c) {
    if (c->argc == 3 || c->argc > 5) return reply_error(c, ERR_SYNTAX);
    struct range_args args = WHOLE_STRING;
    if (c->argc > 2 &&
        (!arg_int64(c, 2, &args.start) || !arg_int64(c, 3, &args.stop) || !arg_unit(c, 4, &args)))
        return;
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!db_find_kind(&key, KIND_STRING, &entry)) return;
    if (!entry || range_runs_backwards_from_end(args.start, args.stop)) return reply_int(c, 0);

    struct str map = entry_string(entry);
    struct index_range bits = bits_in(map, args);
    reply_int(c, (int64_t)bitmap_count(map.ptr, bits.first, bits.first + bits.count));
}
COMMAND(bitcount, .name = "bitcount", .handler = cmd_bitcount, .arity = -2, .flags = CMD_READONLY,
        .acl = ACL_BITMAP, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        .docs = {"bitmap", "2.6.0", "O(N) for N bytes", "key [start:int end:int [BYTE|BIT]]",
                 "Count the set bits of a string, or of a range of it."});

static void cmd_bitpos(struct call *c) {
    int64_t bit;
    if (!arg_int64(c, 2, &bit)) return;
    if (bit != 0 && bit != 1) return reply_error(c, "ERR The bit argument must be 1 or 0.");
    if (c->argc > 6) return reply_error(c, ERR_SYNTAX);
    struct range_args args = WHOLE_STRING;
    bool has_stop = c->argc > 4;
    if (c->argc > 3 && !arg_int64(c, 3, &args.start)) return;
    if (has_stop && (!arg_unit(c, 5, &args) || !arg_int64(c, 4, &args.stop))) return;
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!db_find_kind(&key, KIND_STRING, &entry)) return;
    if (!entry) return reply_int(c, bit ? -1 : 0);

    struct str map = entry_string(entry);
    struct index_range bits = bits_in(map, args);
    uint64_t end = bits.first + bits.count, found = bitmap_find(map.ptr, bits.first, end, bit);
    /* A range with no stated end goes on into the zeros after the string. */
    bool in_padding = !bit && !has_stop && bits.count;
    reply_int(c, found < end || in_padding ? (int64_t)found : -1);
}
COMMAND(bitpos, .name = "bitpos", .handler = cmd_bitpos, .arity = -3, .flags = CMD_READONLY,
        .acl = ACL_BITMAP, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        .docs = {"bitmap", "2.8.7", "O(N) for N bytes", "key bit:int [start:int [end:int [BYTE|BIT]]]",
                 "Find the first 1 or 0 in a string, or in a range of it."});
