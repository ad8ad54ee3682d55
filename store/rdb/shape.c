#include "store/rdb/shape.h"

#include <math.h>

#include "core/base/real.h"
#include "store/rdb/module.h"

static const struct rdb_shape shapes[] = {
    [RDB_STRING] = {KIND_STRING, LAYOUT_LONE},
    [RDB_LIST] = {KIND_LIST, LAYOUT_PLAIN},
    [RDB_LIST_ZIPLIST] = {KIND_LIST, LAYOUT_ZIPLIST},
    [RDB_LIST_OF_ZIPLISTS] = {KIND_LIST, LAYOUT_ZIPLIST, .in_nodes = true},
    [RDB_LIST_OF_LISTPACKS] = {KIND_LIST, LAYOUT_LISTPACK, .in_nodes = true},
    [RDB_SET] = {KIND_SET, LAYOUT_PLAIN},
    [RDB_SET_INTSET] = {KIND_SET, LAYOUT_INTSET},
    [RDB_SET_LISTPACK] = {KIND_SET, LAYOUT_LISTPACK},
    [RDB_ZSET] = {KIND_ZSET, LAYOUT_PLAIN},
    [RDB_ZSET_TEXT_SCORES] = {KIND_ZSET, LAYOUT_PLAIN},
    [RDB_ZSET_ZIPLIST] = {KIND_ZSET, LAYOUT_ZIPLIST},
    [RDB_ZSET_LISTPACK] = {KIND_ZSET, LAYOUT_LISTPACK},
    [RDB_HASH] = {KIND_HASH, LAYOUT_PLAIN},
    [RDB_HASH_ZIPMAP] = {KIND_HASH, LAYOUT_ZIPMAP},
    [RDB_HASH_ZIPLIST] = {KIND_HASH, LAYOUT_ZIPLIST},
    [RDB_HASH_LISTPACK] = {KIND_HASH, LAYOUT_LISTPACK},
    [RDB_HASH_DEADLINES_DRAFT] = {KIND_HASH, LAYOUT_PLAIN, .has_deadlines = true},
    [RDB_HASH_DEADLINES] = {KIND_HASH, LAYOUT_PLAIN, .has_deadlines = true, .has_earliest = true},
    [RDB_HASH_LISTPACK_DEADLINES_DRAFT] = {KIND_HASH, LAYOUT_LISTPACK, .has_deadlines = true},
    [RDB_HASH_LISTPACK_DEADLINES] = {KIND_HASH, LAYOUT_LISTPACK, .has_deadlines = true, .has_earliest = true},
    [RDB_VALKEY_HASH_DEADLINES] = {KIND_HASH, LAYOUT_PLAIN, .has_deadlines = true},
    [RDB_STREAM] = {KIND_STREAM},
    [RDB_STREAM_WITH_COUNTERS] = {KIND_STREAM},
    [RDB_STREAM_WITH_ACTIVE_TIMES] = {KIND_STREAM},
    [RDB_STREAM_WITH_PRODUCERS] = {KIND_STREAM},
    [RDB_STREAM_WITH_RELEASES] = {KIND_STREAM},
};

struct rdb_shape rdb_shape_of(int type) {
    return (size_t)type < ARRAY_LEN(shapes) ? shapes[type] : (struct rdb_shape){0};
}

double rdb_get_text_score(struct rdb_input *in) {
    enum { NOT_A_NUMBER = 253, HIGHEST, LOWEST };
    unsigned len = rdb_get_byte(in);
    if (len >= HIGHEST) return len == HIGHEST ? INFINITY : -INFINITY;
    double score;
    return len != NOT_A_NUMBER && parse_double(rdb_get_bytes(in, len), &score) ? score : NAN;
}

#define REPEAT_AS_COUNTED(in) for (size_t left = rdb_get_count(in, 1); left && !(in)->fault; left--)

static void skip_lengths(struct rdb_input *in, int count) {
    while (count--) rdb_get_length(in);
}

static void skip_raw_ids(struct rdb_input *in) {
    rdb_get_bytes(in, rdb_get_count(in, RDB_STREAM_ID_LEN) * RDB_STREAM_ID_LEN);
}

static void skip_group(struct rdb_input *in, int type) {
    rdb_skip_string(in);
    skip_lengths(in, type >= RDB_STREAM_WITH_COUNTERS ? 3 : 2);
    REPEAT_AS_COUNTED (in) {
        rdb_get_bytes(in, RDB_STREAM_ID_LEN + sizeof(int64_t));
        rdb_get_length(in);
    }
    REPEAT_AS_COUNTED (in) {
        rdb_skip_string(in);
        rdb_get_bytes(in, (type >= RDB_STREAM_WITH_ACTIVE_TIMES ? 2 : 1) * sizeof(int64_t));
        skip_raw_ids(in);
    }
    if (type >= RDB_STREAM_WITH_RELEASES) skip_raw_ids(in);
}

static void skip_producer(struct rdb_input *in) {
    rdb_skip_string(in);
    REPEAT_AS_COUNTED (in) {
        rdb_skip_string(in);
        skip_lengths(in, 2);
    }
}

static void skip_stream(struct rdb_input *in, int type) {
    REPEAT_AS_COUNTED (in) {
        rdb_skip_string(in);
        rdb_skip_string(in);
    }
    skip_lengths(in, type >= RDB_STREAM_WITH_COUNTERS ? 8 : 3);
    REPEAT_AS_COUNTED (in) skip_group(in, type);
    if (type < RDB_STREAM_WITH_PRODUCERS) return;
    skip_lengths(in, 2);
    REPEAT_AS_COUNTED (in) skip_producer(in);
    skip_lengths(in, 2);
}

void rdb_skip_value(struct rdb_input *in, int type) {
    struct rdb_shape shape = rdb_shape_of(type);
    if (type == RDB_MODULE) return rdb_skip_module(in);
    if (shape.kind == KIND_STREAM) return skip_stream(in, type);
    if (shape.has_earliest) rdb_get_int64(in);
    if (shape.layout != LAYOUT_PLAIN && !shape.in_nodes) return rdb_skip_string(in);

    bool length_first =
        type == RDB_LIST_OF_LISTPACKS || type == RDB_HASH_DEADLINES || type == RDB_HASH_DEADLINES_DRAFT;
    REPEAT_AS_COUNTED (in) {
        if (length_first) rdb_get_length(in);
        rdb_skip_string(in);
        if (shape.kind == KIND_HASH) rdb_skip_string(in);
        if (type == RDB_ZSET || type == RDB_VALKEY_HASH_DEADLINES) rdb_get_int64(in);
        if (type == RDB_ZSET_TEXT_SCORES) rdb_get_text_score(in);
    }
}

void rdb_name_module(struct buf *text, struct rdb_input *in) {
    enum { LETTER_BITS = 6, VERSION_BITS = 10 };
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    uint64_t number = rdb_get_length(in);
    for (int shift = 64 - LETTER_BITS; shift >= VERSION_BITS; shift -= LETTER_BITS)
        buf_printf(text, "%c", letters[number >> shift & ((1 << LETTER_BITS) - 1)]);
}

void rdb_name_foreign_type(struct buf *text, int type, struct rdb_input body) {
    if (type == RDB_MODULE || type == RDB_MODULE_DRAFT) {
        buf_printf(text, "the module type ");
        rdb_name_module(text, &body);
    } else if (type == RDB_ARRAY) {
        buf_printf(text, "the type array");
    } else {
        buf_printf(text, "%s type %d", type >= RDB_VALKEY_TYPES ? "Valkey's" : "RDB",
                   type % RDB_VALKEY_TYPES);
    }
}
