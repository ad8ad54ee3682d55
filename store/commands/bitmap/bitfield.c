/* BITFIELD: integers of any width at any bit offset. */
#include "store/commands/bitmap/offset.h"
#include "store/types/bitmap.h"

enum action { FIELD_GET, FIELD_SET, FIELD_INCRBY };
enum overflow { OVERFLOW_WRAP, OVERFLOW_SAT, OVERFLOW_FAIL };

struct field_op {
    enum action action;
    enum overflow overflow;
    bool is_signed;
    unsigned width;
    uint64_t offset;
    int64_t operand;
};

struct program {
    struct field_op *ops;
    size_t count;
    size_t written_len; /* Bytes up to the end of the furthest write; 0 if it only reads. */
};

static bool parse_field_type(struct str text, struct field_op *op) {
    int64_t width;
    if (text.len < 2 || (text.ptr[0] != 'i' && text.ptr[0] != 'u')) return false;
    op->is_signed = text.ptr[0] == 'i';
    if (!parse_int64((struct str){text.ptr + 1, text.len - 1}, &width)) return false;
    op->width = (unsigned)width;
    return width >= 1 && width <= (op->is_signed ? 64 : 63);
}

static bool parse_overflow(struct str word, enum overflow *overflow) {
    *overflow = STR_IS(word, "SAT") ? OVERFLOW_SAT : STR_IS(word, "FAIL") ? OVERFLOW_FAIL : OVERFLOW_WRAP;
    return *overflow != OVERFLOW_WRAP || STR_IS(word, "WRAP");
}

static int words_of(enum action action) { return action == FIELD_GET ? 3 : 4; }

/* Reads the operation that begins at this argument. Returns an error, or NULL. */
static const char *parse_op(const struct call *c, int at, struct field_op *op) {
    const struct str *words = c->argv + at;
    op->action = STR_IS(words[0], "SET") ? FIELD_SET : STR_IS(words[0], "INCRBY") ? FIELD_INCRBY : FIELD_GET;
    if ((op->action == FIELD_GET && !STR_IS(words[0], "GET")) || c->argc - at < words_of(op->action))
        return ERR_SYNTAX;
    if (!parse_field_type(words[1], op))
        return "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 "
               "is.";
    if (!parse_bit_offset(words[2], op->width, string_len_max(c), &op->offset)) return ERR_BIT_OFFSET;
    return op->action == FIELD_GET || parse_int64(words[3], &op->operand) ? NULL : ERR_NOT_INTEGER;
}

/* Returns an error, or NULL. */
static const char *parse_program(struct call *c, struct program *program) {
    size_t most_ops = (size_t)(c->argc / words_of(FIELD_GET));
    *program = (struct program){call_scratch(c, most_ops * sizeof *program->ops)};
    struct field_op op = {.overflow = OVERFLOW_WRAP};
    for (int i = 2; i < c->argc;) {
        if (STR_IS(c->argv[i], "OVERFLOW") && i + 1 < c->argc) {
            if (!parse_overflow(c->argv[i + 1], &op.overflow)) return "ERR Invalid OVERFLOW type specified";
            i += 2;
            continue;
        }
        const char *error = parse_op(c, i, &op);
        if (error) return error;
        if (op.action != FIELD_GET)
            program->written_len = MAX(program->written_len, bitmap_bytes_for(op.offset + op.width));
        program->ops[program->count++] = op;
        i += words_of(op.action);
    }
    return NULL;
}

/* The number that the field's low bits stand for. */
static int64_t field_value(const struct field_op *op, uint64_t bits) {
    unsigned unused = 64 - op->width;
    return op->is_signed ? (int64_t)(bits << unused) >> unused : (int64_t)(bits << unused >> unused);
}

/* False if the result does not fit and the operation asks to fail. */
static bool result_of_write(const struct field_op *op, int64_t old, int64_t *result) {
    /* A negative number stored in an unsigned field counts as a huge one, so it saturates upwards. */
    __int128 exact = op->action == FIELD_INCRBY ? (__int128)old + op->operand
                     : op->is_signed            ? (__int128)op->operand
                                                : (__int128)(uint64_t)op->operand;
    *result = field_value(op, (uint64_t)exact);
    if (*result == exact || op->overflow == OVERFLOW_WRAP) return true;
    int64_t max = (int64_t)((1ULL << (op->width - op->is_signed)) - 1), min = op->is_signed ? -max - 1 : 0;
    *result = exact > max ? max : min;
    return op->overflow == OVERFLOW_SAT;
}

static void bitfield(struct call *c) {
    struct program program;
    const char *error = parse_program(c, &program);
    if (error) return reply_error(c, error);
    if (program.written_len && (c->command->flags & CMD_READONLY))
        return reply_error(c, "ERR BITFIELD_RO only supports the GET subcommand");
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!db_find_kind(&key, KIND_STRING, &entry)) return;
    if (!program.written_len && c->command->flags & CMD_WRITE) db_count_read(&key, entry);

    struct str map = string_or_empty(entry);
    /* Growth is a change even if every write then fails. Redis forgets to journal that. */
    bool grew = program.written_len > map.len, wrote = false, changed = false;
    char *bytes = NULL;
    if (program.written_len) {
        map.len = MAX(map.len, program.written_len);
        map.ptr = bytes = db_edit_string(&key, map.len);
    }

    reply_array(c, program.count);
    for (const struct field_op *op = program.ops; op < program.ops + program.count; op++) {
        int64_t old = field_value(op, bitmap_read(map, op->offset, op->width)), result;
        if (op->action == FIELD_GET) {
            reply_int(c, old);
        } else if (result_of_write(op, old, &result)) {
            bitmap_write(bytes, op->offset, op->width, (uint64_t)result);
            wrote = true;
            changed |= result != old;
            reply_int(c, op->action == FIELD_SET ? old : result);
        } else {
            reply_null(c);
        }
    }
    if (changed || grew) effect_changed(&key, EVENT_STRING, wrote ? "setbit" : NULL);
}

/* Whatever reads as a type is followed by an offset. */
static bool prefetch_fields(struct lookahead *ahead) {
    enum { WORDS_MAX = 64 };
    struct field_op op;
    for (int i = 3; i + 1 < MIN(ahead->argc, WORDS_MAX); i++)
        if (parse_field_type(ahead->argv[i], &op)) prefetch_bit(ahead->value, ahead->argv[++i], op.width);
    return false;
}

static unsigned bitfield_key_flags(const struct str *argv, int argc) {
    for (int i = 2, words; i < argc; i += words) {
        words = STR_IS(argv[i], "GET") ? 3 : STR_IS(argv[i], "OVERFLOW") ? 2 : 0;
        if (!words || words > argc - i) return KEY_RW | KEY_ACCESS | KEY_UPDATE;
    }
    return KEY_RO | KEY_ACCESS;
}

COMMAND(bitfield, .name = "bitfield", .handler = bitfield, .arity = -2, .flags = CMD_WRITE | CMD_DENYOOM,
        .acl = ACL_BITMAP, .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE | KEY_VARIABLE_FLAGS)},
        .key_flags = bitfield_key_flags, .prefetch = prefetch_fields, .prefetch_type = KIND_STRING,
        .docs = {"bitmap", "3.2.0", "O(N) for N operations",
                 "key [GET encoding offset:int|[OVERFLOW <WRAP|SAT|FAIL>] "
                 "<SET encoding offset:int value:int|INCRBY encoding offset:int increment:int>]...",
                 "Read, write and add to integers of up to 64 bits packed in a string."});
COMMAND(bitfield_ro, .name = "bitfield_ro", .handler = bitfield, .arity = -2,
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_BITMAP, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        .prefetch = prefetch_fields, .prefetch_type = KIND_STRING,
        .docs = {"bitmap", "6.0.0", "O(N) for N operations", "key [GET encoding offset:int]...",
                 "Read integers of up to 64 bits packed in a string."});
