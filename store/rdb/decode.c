/* The first pass: the header, the opcodes and where each value lies. */
#include "store/rdb/decode.h"

#include "core/base/log.h"
#include "store/rdb/encode.h"
#include "store/rdb/module.h"
#include "store/rdb/shape.h"

enum { FIRST_VERSION_WITH_CHECKSUM = 5, KEY_SHOWN_MAX = 128 };

bool rdb_has_magic(struct str file) {
    return str_starts_with(file, STR("REDIS")) || str_starts_with(file, STR("VALKEY"));
}

bool rdb_open(struct rdb_reader *reader, struct str file, struct buf *why) {
    *reader = (struct rdb_reader){.file = file, .from_valkey = str_starts_with(file, STR("VALKEY"))};
    bool formed = rdb_has_magic(file) && file.len >= RDB_HEADER_LEN;
    for (size_t at = strlen(reader->from_valkey ? "VALKEY" : "REDIS"); formed && at < RDB_HEADER_LEN; at++) {
        formed = file.ptr[at] >= '0' && file.ptr[at] <= '9';
        reader->version = reader->version * 10 + file.ptr[at] - '0';
    }
    if (!formed) {
        buf_printf(why, "it does not begin as an RDB file does");
        return false;
    }
    if (reader->from_valkey ? reader->version != RDB_VERSION_VALKEY
                            : reader->version < 1 || reader->version > RDB_VERSION_NEWEST) {
        buf_printf(why, "it has RDB version %d; Gyre reads 1 to %d, and Valkey's %d", reader->version,
                   RDB_VERSION_NEWEST, RDB_VERSION_VALKEY);
        return false;
    }
    reader->at = RDB_HEADER_LEN;
    return true;
}

/* Redis 8's bundled modules write this into every file, whether or not they were ever used. */
static void skip_module_state(struct rdb_input *in) {
    struct buf name = {0};
    struct rdb_input start = *in;
    rdb_name_module(&name, &start);
    rdb_skip_module(in);
    if (!in->fault) log_warning("Leaving out the state of the module %s, which belongs to no key", name.ptr);
    buf_free(&name);
}

static void name_key(struct buf *why, struct str key) {
    buf_printf(why, "the key \"");
    for (size_t i = 0; i < MIN(key.len, (size_t)KEY_SHOWN_MAX); i++) {
        unsigned char c = (unsigned char)key.ptr[i];
        buf_printf(why, c >= ' ' && c <= '~' ? "%c" : "\\x%02x", c);
    }
    buf_printf(why, key.len > KEY_SHOWN_MAX ? "...\"" : "\"");
}

static bool read_key(struct rdb_input *in, struct rdb_item *item, struct buf *why) {
    item->name = rdb_get_string(in);
    if (UNLIKELY(in->fault)) {
        buf_printf(why, "%s", in->fault);
        return false;
    }
    const uint8_t *body = in->at;
    if (LIKELY(item->type == RDB_STRING)) {
        rdb_skip_string(in);
    } else if (rdb_shape_of(item->type).kind || rdb_module_kind(item->type, *in)) {
        rdb_skip_value(in, item->type);
    } else {
        name_key(why, item->name);
        buf_printf(why, " has ");
        rdb_name_foreign_type(why, item->type, *in);
        buf_printf(why, ", which Gyre lacks");
        return false;
    }
    item->body = (struct str){(const char *)body, (size_t)(in->at - body)};
    if (LIKELY(!in->fault)) return true;
    name_key(why, item->name);
    buf_printf(why, " is damaged: %s", in->fault);
    return false;
}

/* True if the opcode makes an item, and false if it only says something about those that follow. */
static bool read_opcode(struct rdb_reader *reader, struct rdb_input *in, unsigned opcode,
                        struct rdb_item *item) {
    switch (opcode) {
    case RDB_OP_DEADLINE_MS:
    case RDB_OP_DEADLINE_S: {
        int64_t at_ms = opcode == RDB_OP_DEADLINE_MS ? rdb_get_int64(in) : rdb_get_signed(in, 4) * 1000;
        item->deadline_ms = MAX(at_ms, 0);
        return false;
    }
    case RDB_OP_SELECT:
        reader->db_index = (int64_t)rdb_get_length(in);
        rdb_check(in, (uint64_t)reader->db_index <= INT32_MAX, "a database's number is out of range");
        return false;
    case RDB_OP_DB_SIZES:
        item->kind = RDB_ITEM_SIZE;
        item->db_index = reader->db_index;
        item->key_count = rdb_get_length(in);
        rdb_get_length(in);
        return true;
    case RDB_OP_SLOT_SIZES:
        rdb_get_length(in);
        rdb_get_length(in);
        __attribute__((fallthrough));
    case RDB_OP_IDLE: rdb_get_length(in); return false;
    case RDB_OP_FREQUENCY: rdb_get_byte(in); return false;
    case RDB_OP_MODULE_AUX: skip_module_state(in); return false;
    case RDB_OP_AUX:
        item->kind = RDB_ITEM_AUX;
        item->name = rdb_get_string(in);
        item->body = rdb_get_string(in);
        return true;
    case RDB_OP_FUNCTION:
        item->kind = RDB_ITEM_FUNCTION;
        item->body = rdb_get_string(in);
        return true;
    case RDB_OP_END:
        item->kind = RDB_ITEM_END;
        if (reader->version >= FIRST_VERSION_WITH_CHECKSUM)
            item->checksum = rdb_get_unsigned(in, RDB_CHECKSUM_LEN);
        return true;
    case RDB_OP_FUNCTION_DRAFT:
        rdb_fail(in, "it holds a function in a format that was never released");
        return true;
    default:
        rdb_fail(in, reader->from_valkey
                         ? "it was saved in the middle of a slot import"
                         : "the next key carries a module's metadata, which Gyre cannot keep");
        return true;
    }
}

bool rdb_next(struct rdb_reader *reader, struct arena *arena, struct rdb_item *item, struct buf *why) {
    struct rdb_input in = rdb_input_of(reader->file, arena);
    in.at += reader->at;
    *item = (struct rdb_item){.kind = RDB_ITEM_KEY, .deadline_ms = DEADLINE_NONE};
    unsigned byte = rdb_get_byte(&in);
    while (byte >= RDB_OP_KEY_METADATA && !read_opcode(reader, &in, byte, item)) byte = rdb_get_byte(&in);
    if (UNLIKELY(in.fault)) {
        buf_printf(why, "%s", in.fault);
        return false;
    }
    if (item->kind == RDB_ITEM_KEY) {
        item->db_index = reader->db_index;
        item->type = rdb_type_in_dialect(byte, reader->from_valkey);
        if (!read_key(&in, item, why)) return false;
    }
    reader->at = reader->file.len - rdb_left(&in);
    return true;
}
