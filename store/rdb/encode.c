#include <isa-l/crc64.h>
#include <stdio.h>

#include "core/config/setting.h"
#include "store/rdb/module.h"
#include "store/rdb/put_value.h"
#include "store/types/list/list.h"
#include "store/types/set/set.h"
#include "store/types/zset/zset.h"

SETTING(rdbchecksum, .name = "rdbchecksum", .type = SETTING_BOOL, .initial = "yes",
        .doc = "Whether a snapshot gets a checksum, and has it verified when it is loaded.");

enum { FIELD_BATCH = 32 };

bool rdb_checksums_wanted(void) { return setting_rdbchecksum.number; }

/* ISA-L inverts the register before and after; this format does neither. */
uint64_t rdb_checksum(uint64_t so_far, struct str bytes) {
    return ~crc64_jones_refl(~so_far, (const unsigned char *)bytes.ptr, bytes.len);
}

void rdb_format_header(char header[RDB_HEADER_LEN], int version) {
    char text[32];
    (void)snprintf(text, sizeof text, version == RDB_VERSION_VALKEY ? "VALKEY%03d" : "REDIS%04d", version);
    memcpy(header, text, RDB_HEADER_LEN);
}

void rdb_put_aux(struct rdb_writer *writer, struct str name, struct str value) {
    rdb_put_byte(writer, RDB_OP_AUX);
    rdb_put_string(writer, name);
    rdb_put_string(writer, value);
}

void rdb_put_function(struct rdb_writer *writer, struct str source) {
    rdb_put_byte(writer, RDB_OP_FUNCTION);
    rdb_put_string(writer, source);
}

void rdb_put_select(struct rdb_writer *writer, int db_index) {
    rdb_put_byte(writer, RDB_OP_SELECT);
    rdb_put_length(writer, (uint64_t)db_index);
}

void rdb_put_sizes(struct rdb_writer *writer, size_t key_count, size_t deadline_count) {
    rdb_put_byte(writer, RDB_OP_DB_SIZES);
    rdb_put_length(writer, key_count);
    rdb_put_length(writer, deadline_count);
}

void rdb_put_end(struct rdb_writer *writer) { rdb_put_byte(writer, RDB_OP_END); }

void rdb_put_field(struct rdb_writer *writer, struct hash_field field, int64_t earliest_ms) {
    if (earliest_ms != DEADLINE_NONE && !writer->for_valkey)
        rdb_put_length(
            writer, field.deadline_ms == DEADLINE_NONE ? 0 : (uint64_t)(field.deadline_ms - earliest_ms) + 1);
    rdb_put_item(writer, field.name);
    rdb_put_item(writer, field.value);
    if (earliest_ms != DEADLINE_NONE && writer->for_valkey)
        rdb_put_int64(writer, field.deadline_ms == DEADLINE_NONE ? -1 : field.deadline_ms);
}

void rdb_put_scored(struct rdb_writer *writer, struct zset_item item) {
    rdb_put_string(writer, item.member);
    output_raw(writer->out, (struct str){(const char *)&item.score, sizeof item.score});
}

static void put_list(struct rdb_writer *writer, const struct list *list) {
    struct list_cursor cursor = list_from(list, LIST_HEAD);
    for (size_t left = list_len(list); left; left--) {
        struct packed_item item = list_next(&cursor);
        if (cursor.blob)
            rdb_put_blob(writer, cursor.blob);
        else
            rdb_put_item(writer, item);
    }
}

static void put_set(struct rdb_writer *writer, const struct set *set) {
    struct set_iter iter;
    set_iter_start(&iter, set);
    struct packed_item items[SET_BATCH];
    for (size_t count; (count = set_iter_read(&iter, items, SET_BATCH));)
        for (size_t i = 0; i < count; i++) rdb_put_item(writer, items[i]);
}

/* From the top down, which is the order that Redis loads fastest. */
static void put_zset(struct rdb_writer *writer, const struct zset *zset) {
    struct zset_walk walk;
    zset_walk_start(&walk, zset, zset_span_of_all(zset), true);
    for (const struct zset_item *item; (item = zset_walk_next(&walk));) rdb_put_scored(writer, *item);
}

static void put_hash(struct rdb_writer *writer, const struct hash *hash) {
    int64_t earliest_ms = hash_next_deadline(hash);
    struct packed_pos at = packed_begin();
    struct hash_field fields[FIELD_BATCH];
    for (size_t count; (count = hash_read(hash, &at, fields, FIELD_BATCH));)
        for (size_t i = 0; i < count; i++) rdb_put_field(writer, fields[i], earliest_ms);
}

static void put_stream(struct rdb_writer *writer, const struct stream *stream, enum rdb_type type) {
    struct buf scratch = {0};
    struct log_cursor cursor;
    for (log_seek(&stream->log, STREAM_ID_MIN, &cursor); cursor.node; log_next_node(&cursor))
        rdb_put_stream_node(writer, cursor.node, &scratch);
    buf_free(&scratch);
    rdb_put_stream_state(writer, stream, type, NULL);
}

static inline enum rdb_type choose_type(struct rdb_writer *writer, const struct entry *entry) {
    switch (entry->kind) {
    case KIND_STRING: return RDB_STRING;
    case KIND_LIST: return RDB_LIST;
    case KIND_SET: return RDB_SET;
    case KIND_ZSET: return RDB_ZSET;
    case KIND_BLOOM:
    case KIND_SUGGESTIONS: return RDB_MODULE;
    case KIND_STREAM: return rdb_choose_stream_type(writer, entry_value(entry));
    default:
        if (hash_next_deadline(entry_value(entry)) == DEADLINE_NONE) return RDB_HASH;
        rdb_require_version(writer, writer->for_valkey ? RDB_VERSION_VALKEY : RDB_VERSION_FIELD_DEADLINES);
        return writer->for_valkey ? RDB_VALKEY_HASH_DEADLINES : RDB_HASH_DEADLINES;
    }
}

static size_t piece_count(const struct entry *entry) {
    const void *value = entry_value(entry);
    switch (entry->kind) {
    case KIND_LIST: return list_len(value);
    case KIND_SET: return set_count(value);
    case KIND_ZSET: return zset_count(value);
    case KIND_HASH: return hash_count(value);
    default: return log_node_count(&((const struct stream *)value)->log);
    }
}

static inline void put_count(struct rdb_writer *writer, const struct entry *entry, enum rdb_type type) {
    if (type == RDB_MODULE) return rdb_put_module_opening(writer, entry);
    if (type == RDB_HASH_DEADLINES) rdb_put_int64(writer, hash_next_deadline(entry_value(entry)));
    if (type != RDB_STRING) rdb_put_length(writer, piece_count(entry));
}

static void put_pieces(struct rdb_writer *writer, const struct entry *entry, enum rdb_type type) {
    if (!entry->boxed) return rdb_put_string(writer, entry_string(entry));
    void *value = entry_value(entry);
    switch (entry->kind) {
    case KIND_STRING: return rdb_put_blob(writer, value);
    case KIND_LIST: return put_list(writer, value);
    case KIND_SET: return put_set(writer, value);
    case KIND_ZSET: return put_zset(writer, value);
    case KIND_HASH: return put_hash(writer, value);
    case KIND_STREAM: return put_stream(writer, value, type);
    default: return rdb_put_module_pieces(writer, entry);
    }
}

enum rdb_type rdb_put_opening(struct rdb_writer *writer, const struct entry *entry) {
    if (entry->has_deadline) {
        rdb_put_byte(writer, RDB_OP_DEADLINE_MS);
        rdb_put_int64(writer, entry_deadline_ms(entry));
    }
    enum rdb_type type = choose_type(writer, entry);
    rdb_put_byte(writer, type % RDB_VALKEY_TYPES);
    rdb_put_string(writer, entry_key(entry));
    put_count(writer, entry, type);
    return type;
}

void rdb_put_entry(struct rdb_writer *writer, const struct entry *entry) {
    if (entry->kind == KIND_HASH && !hash_count(entry_value(entry))) return;
    put_pieces(writer, entry, rdb_put_opening(writer, entry));
}

void rdb_put_value(struct rdb_writer *writer, const struct entry *entry) {
    enum rdb_type type = choose_type(writer, entry);
    rdb_put_byte(writer, type % RDB_VALKEY_TYPES);
    put_count(writer, entry, type);
    put_pieces(writer, entry, type);
}
