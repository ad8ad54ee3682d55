/* DEBUG DIGEST: a fingerprint of the data that depends on no layout, order of hashing or shard count. It is
 * the one that Redis computes, so it can tell whether a move between the two lost anything. */
#include <arpa/inet.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "core/base/hex.h"
#include "core/base/real.h"
#include "store/commands/server/debug.h"
#include "store/exec/reply.h"
#include "store/keyspace/keyspace.h"
#include "store/types/bloom/header.h"
#include "store/types/hash/hash.h"
#include "store/types/list/list.h"
#include "store/types/set/set.h"
#include "store/types/stream/stream.h"
#include "store/types/suggest/suggestions.h"
#include "store/types/zset/zset.h"

struct digest {
    unsigned char bytes[SHA_DIGEST_LENGTH];
};

static struct str bytes_of(const struct digest *digest) {
    return (struct str){(const char *)digest->bytes, sizeof digest->bytes};
}

static struct digest digest_of(struct str text) {
    struct digest digest;
    SHA1((const unsigned char *)text.ptr, text.len, digest.bytes);
    return digest;
}

static void add_unordered(struct digest *digest, struct str text) {
    struct digest added = digest_of(text);
    for (size_t i = 0; i < sizeof added.bytes; i++) digest->bytes[i] ^= added.bytes[i];
}

static void add_in_order(struct digest *digest, struct str text) {
    add_unordered(digest, text);
    *digest = digest_of(bytes_of(digest));
}

static void add_number(struct digest *digest, int number) {
    uint32_t big_endian = htonl((uint32_t)number);
    add_in_order(digest, (struct str){(const char *)&big_endian, sizeof big_endian});
}

static void add_pair(struct digest *digest, struct str name, struct str value, bool has_deadline) {
    struct digest pair = {0};
    add_in_order(&pair, name);
    add_in_order(&pair, value);
    if (has_deadline) add_unordered(&pair, STR("!!hexpire!!"));
    add_unordered(digest, bytes_of(&pair));
}

static void add_string(struct digest *digest, const struct entry *entry) {
    add_in_order(digest, entry_string(entry));
}

static void add_list(struct digest *digest, const struct entry *entry) {
    struct list_cursor cursor = list_from(entry_value(entry), LIST_HEAD);
    for (size_t left = list_len(cursor.list); left; left--)
        add_in_order(digest, PACKED_STR(list_next(&cursor)));
}

static void add_set(struct digest *digest, const struct entry *entry) {
    struct set_iter iter;
    set_iter_start(&iter, entry_value(entry));
    for (struct str member; set_iter_next(&iter, &member);) add_unordered(digest, member);
}

static void add_zset(struct digest *digest, const struct entry *entry) {
    struct zset_walk walk;
    zset_walk_start(&walk, entry_value(entry), zset_span_of_all(entry_value(entry)), false);
    for (const struct zset_item *item; (item = zset_walk_next(&walk));)
        add_pair(digest, item->member, DOUBLE_STR(item->score), false);
}

static void add_hash(struct digest *digest, const struct entry *entry) {
    struct hash_field field;
    for (struct packed_pos at = packed_begin(); hash_read(entry_value(entry), &at, &field, 1);)
        add_pair(digest, PACKED_STR(field.name), PACKED_STR(field.value), field.deadline_ms != DEADLINE_NONE);
}

static void add_stream(struct digest *digest, const struct entry *entry) {
    const struct stream *stream = entry_value(entry);
    struct log_cursor cursor;
    log_seek(&stream->log, STREAM_ID_MIN, &cursor);
    for (struct stream_entry item; log_next(&cursor, &item);) {
        char text[2 * INT64_TEXT_MAX + 2];
        snprintf(text, sizeof text, "%lu.%lu", item.id.ms, item.id.seq);
        add_in_order(digest, str_of(text));
        for (size_t i = 0; i < item.word_count / 2; i++) {
            add_in_order(digest, entry_next_field(&item, text));
            add_in_order(digest, entry_next_value(&item, text));
        }
    }
}

static void add_bloom(struct digest *digest, const struct entry *entry) {
    const struct bloom *bloom = entry_value(entry);
    struct buf header = {0};
    bloom_write_header(bloom, &header);
    add_in_order(digest, buf_str(&header));
    buf_free(&header);
    for (uint32_t piece = 0; piece < bloom_piece_count(bloom); piece++)
        add_in_order(digest, bloom_piece(bloom, piece));
}

static void add_suggestions(struct digest *digest, const struct entry *entry) {
    const struct dict *records = &((const struct suggestions *)entry_value(entry))->records;
    for (uint32_t ref = 0; (ref = pool_next(&records->pool, ref)) != REF_NONE; ref++) {
        struct dict_item record = dict_at(records, ref);
        add_pair(digest, record.key, (struct str){record.value, record.value_len}, false);
    }
}

static void add_value(struct digest *digest, const struct entry *entry) {
    enum { MODULE_TYPE_NUMBER = 5 };
    static const struct {
        int redis_type_number;
        void (*add)(struct digest *digest, const struct entry *entry);
    } kinds[KIND_LIMIT] = {
        [KIND_STRING] = {0, add_string},
        [KIND_LIST] = {1, add_list},
        [KIND_SET] = {2, add_set},
        [KIND_ZSET] = {3, add_zset},
        [KIND_HASH] = {4, add_hash},
        [KIND_STREAM] = {6, add_stream},
        [KIND_BLOOM] = {MODULE_TYPE_NUMBER, add_bloom},
        [KIND_SUGGESTIONS] = {MODULE_TYPE_NUMBER, add_suggestions},
    };
    ASSERT(kinds[entry->kind].add);
    add_number(digest, kinds[entry->kind].redis_type_number);
    kinds[entry->kind].add(digest, entry);
    if (entry->has_deadline) add_unordered(digest, STR("!!expire!!"));
}

static void add_key(void *total, const struct entry *entry) {
    struct digest digest = {0};
    add_in_order(&digest, entry_key(entry));
    add_value(&digest, entry);
    add_unordered(total, bytes_of(&digest));
}

static void reply_digest(struct call *c, const struct digest *digest) {
    char hex[2 * sizeof digest->bytes + 1] = "";
    hex_encode(hex, digest->bytes, sizeof digest->bytes);
    reply_status(c, hex);
}

static void cmd_debug_digest(struct call *c) {
    struct digest digest = {0};
    struct call in_each = *c;
    for (in_each.db_index = 0; in_each.db_index < db_count(); in_each.db_index++) {
        if (!keyspace_size(c, in_each.db_index)) continue;
        add_number(&digest, in_each.db_index);
        keyspace_each(&in_each, add_key, &digest);
    }
    reply_digest(c, &digest);
}
DEBUG_COMMAND_WITH(digest, "digest", 2, "", "Compute a fingerprint of all keys and values, as Redis would.",
                   .span = SPAN_EVERYTHING);

static void cmd_debug_digest_value(struct call *c) {
    reply_array(c, (size_t)c->argc - 2);
    for (int i = 2; i < c->argc; i++) {
        const struct entry *entry = debug_find_entry(c, i);
        struct digest digest = {0};
        if (entry) add_value(&digest, entry);
        reply_digest(c, &digest);
    }
}
DEBUG_COMMAND_WITH(digest_value, "digest-value", -2, "[name...]",
                   "Compute a fingerprint of each of these keys' values.", .span = SPAN_EVERYTHING);
