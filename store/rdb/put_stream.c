/* A stream as Redis lays it out: a listpack for each node, then counters, groups and producers. */
#include "store/commands/stream/shared.h"
#include "store/rdb/stream_state.h"

enum { ELEMENT_OVERHEAD_MAX = 16 };

/* Each of these returns the address after its element, which ends with its size, to be read backwards.
 * Redis 7.0 wants a leading zero on a size of 14, 21 or 28 ones, which Redis 8 and Valkey refuse: no one
 * spelling suits all. */
static inline char *end_element(const char *start, char *end) {
    size_t size = (size_t)(end - start), shift = LIKELY(size < 0x80) ? 0 : 7 * (varint_size(size) - 1);
    *end++ = (char)(size >> shift);
    while (shift) *end++ = (char)(size >> (shift -= 7) | 0x80);
    return end;
}

static ALWAYS_INLINE char *add_number(char *start, int64_t number) {
    char *at = start;
    uint64_t magnitude = (uint64_t)(number < 0 ? ~number : number);
    if ((uint64_t)number < LISTPACK_STRING_6) {
        *at++ = (char)number;
    } else if (magnitude >> 12 == 0) {
        *at++ = (char)(LISTPACK_INT_13 | ((uint64_t)number >> 8 & 0x1f));
        *at++ = (char)number;
    } else {
        int steps = (magnitude >> 15 != 0) + (magnitude >> 23 != 0) + (magnitude >> 31 != 0);
        *at++ = (char)(LISTPACK_INT_16 + steps);
        memcpy(at, &number, sizeof number);
        at += steps == 3 ? 8 : 2 + steps;
    }
    *at = (char)(at - start);
    return at + 1;
}

static ALWAYS_INLINE char *add_word(char *start, const uint8_t **stored) {
    struct packed_item word = node_read_item(stored);
    if (word.ptr && word.len >= INT64_TEXT_MAX - 2) word = packed_canonical(word);
    if (!word.ptr) return add_number(start, word.number);
    char *at = start;
    if (word.len < 1 << 6) {
        *at++ = (char)(LISTPACK_STRING_6 | word.len);
    } else if (word.len < 1 << 12) {
        *at++ = (char)(LISTPACK_STRING_12 | word.len >> 8);
        *at++ = (char)word.len;
    } else {
        *at++ = (char)LISTPACK_STRING_32;
        at = mempcpy(at, &(uint32_t){(uint32_t)word.len}, sizeof(uint32_t));
    }
    copy_bytes(at, word.ptr, word.len);
    return end_element(start, at + word.len);
}

/* Returns how many elements it added. */
static size_t add_entry(struct buf *listpack, const struct stream_node *node, struct stream_entry entry,
                        bool may_share) {
    size_t field_count = entry.word_count / 2;
    bool shares = may_share && entry.names;
    size_t count = shares ? 3 + field_count : 4 + entry.word_count;
    char *at = buf_reserve(listpack, node->block->used + (count + 1) * ELEMENT_OVERHEAD_MAX);
    at = add_number(at, (entry.deleted ? RDB_ENTRY_DELETED : 0) | (shares ? RDB_ENTRY_SHARES_NAMES : 0));
    at = add_number(at, (int64_t)(entry.id.ms - node->first_id.ms));
    at = add_number(at, (int64_t)(entry.id.seq - node->first_id.seq));
    if (!shares) at = add_number(at, (int64_t)field_count);
    for (size_t i = 0; i < field_count; i++) {
        if (!shares) at = add_word(at, entry.names ? &entry.names : &entry.values);
        at = add_word(at, &entry.values);
    }
    listpack->len = (size_t)(add_number(at, (int64_t)count) - listpack->ptr);
    return count + 1;
}

void rdb_put_raw_id(struct rdb_writer *writer, struct stream_id id) {
    rdb_put_int64(writer, (int64_t)__builtin_bswap64(id.ms));
    rdb_put_int64(writer, (int64_t)__builtin_bswap64(id.seq));
}

static void put_id(struct rdb_writer *writer, struct stream_id id) {
    rdb_put_length(writer, id.ms);
    rdb_put_length(writer, id.seq);
}

void rdb_put_stream_node(struct rdb_writer *writer, const struct stream_node *node, struct buf *scratch) {
    const struct node_block *block = node->block;
    size_t count = 4 + block->field_count;
    scratch->len = 0;
    char *at = buf_reserve(scratch, block->listpack_bytes + block->used + (count + 1) * ELEMENT_OVERHEAD_MAX);
    at = add_number(at + LISTPACK_HEADER_LEN, node->live);
    at = add_number(at, block->count - node->live);
    at = add_number(at, block->field_count);
    const uint8_t *names = block->bytes;
    for (size_t i = 0; i < block->field_count; i++) at = add_word(at, &names);
    scratch->len = (size_t)(add_number(at, 0) - scratch->ptr);
    bool may_share = true;
    for (uint32_t i = 0; i < block->count; i++) {
        struct stream_entry entry;
        node_read(node, i, &entry);
        /* A reader takes a node's names from its first entry. Trimming may have dropped the one that gave
         * them. */
        if (i == 0) may_share = entry.names;
        count += add_entry(scratch, node, entry, may_share);
    }
    buf_append(scratch, (struct str){&(char){(char)LISTPACK_END}, 1});
    uint64_t header = scratch->len + MIN(count, (size_t)LISTPACK_COUNT_UNKNOWN) * (1ULL << 32);
    memcpy(scratch->ptr, &header, LISTPACK_HEADER_LEN);

    rdb_put_length(writer, RDB_STREAM_ID_LEN);
    rdb_put_raw_id(writer, node->first_id);
    rdb_put_string(writer, buf_str(scratch));
}

static void put_consumer(struct rdb_writer *writer, const struct consumer *consumer, enum rdb_type type,
                         struct stream_state *later) {
    rdb_put_string(writer, consumer->name);
    rdb_put_int64(writer, consumer->seen_ms);
    if (type >= RDB_STREAM_WITH_ACTIVE_TIMES) rdb_put_int64(writer, consumer->active_ms);
    rdb_put_length(writer, consumer->pending.count);
    if (later && consumer->pending.count) return stream_state_defer_owner(later, consumer);
    struct id_cursor cursor;
    ID_TREE_EACH (struct stream_id, id, &consumer->pending, STREAM_ID_MIN, &cursor)
        rdb_put_raw_id(writer, *id);
}

static void put_released(struct rdb_writer *writer, struct group *group, struct stream_state *later) {
    size_t left = group->released;
    rdb_put_length(writer, left);
    if (!left) return;
    if (later) return stream_state_defer_owner(later, NULL);
    struct id_cursor cursor;
    ID_TREE_EACH (struct waiting, waiting, group_by_age(group), STREAM_ID_MIN, &cursor) {
        rdb_put_raw_id(writer, waiting->id);
        if (!--left) return;
    }
}

void rdb_put_pending(struct rdb_writer *writer, const struct pending *pending) {
    rdb_put_raw_id(writer, pending->id);
    rdb_put_int64(writer, pending->delivered_ms);
    rdb_put_length(writer, (uint64_t)pending->deliveries);
}

static void put_all_pending(struct rdb_writer *writer, struct group *group, struct stream_state *later) {
    rdb_put_length(writer, group_pending_count(group));
    if (!group_pending_count(group)) return;
    if (later) return stream_state_defer_group(later, group);
    struct id_cursor cursor;
    GROUP_EACH_PENDING (pending, group, STREAM_ID_MIN, &cursor) rdb_put_pending(writer, pending);
}

static void put_group(struct rdb_writer *writer, struct group *group, enum rdb_type type,
                      struct stream_state *later) {
    rdb_put_string(writer, group->name);
    put_id(writer, group->last_id);
    rdb_put_length(writer, (uint64_t)group->entries_read);
    put_all_pending(writer, group, later);
    struct id_cursor cursor;
    rdb_put_length(writer, group->consumers.count);
    ID_TREE_EACH (struct name_slot, slot, &group->consumers, STREAM_ID_MIN, &cursor)
        put_consumer(writer, slot->record, type, later);
    if (type >= RDB_STREAM_WITH_RELEASES) put_released(writer, group, later);
}

static void put_producers(struct rdb_writer *writer, const struct producers *producers) {
    rdb_put_length(writer, producers ? producers->by_name.count : 0);
    if (!producers) return;
    struct id_cursor cursor;
    ID_TREE_EACH (struct name_slot, slot, &producers->by_name, STREAM_ID_MIN, &cursor) {
        const struct producer *producer = slot->record;
        rdb_put_string(writer, producer->name);
        rdb_put_length(writer, producer->messages.count);
        for (const struct message *message = producer->oldest; message; message = message->newer) {
            rdb_put_string(writer, message->name);
            put_id(writer, message->id);
        }
    }
}

void rdb_put_stream_state(struct rdb_writer *writer, const struct stream *stream, enum rdb_type type,
                          struct stream_state *later) {
    rdb_put_length(writer, stream->log.length);
    put_id(writer, stream->last_id);
    put_id(writer, stream->log.first_id);
    put_id(writer, stream->max_deleted_id);
    rdb_put_length(writer, stream->entries_added);
    rdb_put_length(writer, stream->groups.count);
    struct id_cursor cursor;
    ID_TREE_EACH (struct name_slot, slot, &stream->groups, STREAM_ID_MIN, &cursor)
        put_group(writer, slot->record, type, later);
    if (type < RDB_STREAM_WITH_PRODUCERS) return;
    rdb_put_length(writer, stream->message_limits.duration_s);
    rdb_put_length(writer, stream->message_limits.per_producer);
    put_producers(writer, stream->producers);
    rdb_put_length(writer, stream->messages_added);
    rdb_put_length(writer, stream->messages_repeated);
}

/* Without active times, a loader takes each consumer to have been active when it was last seen. */
static int version_for_group(const struct group *group) {
    if (group->released) return RDB_VERSION_RELEASES;
    struct id_cursor cursor;
    ID_TREE_EACH (struct name_slot, slot, &group->consumers, STREAM_ID_MIN, &cursor) {
        const struct consumer *consumer = slot->record;
        if (consumer->active_ms != consumer->seen_ms) return RDB_VERSION_ACTIVE_TIMES;
    }
    return RDB_VERSION_PLAIN;
}

enum rdb_type rdb_choose_stream_type(struct rdb_writer *writer, const struct stream *stream) {
    struct message_limits own = stream->message_limits, usual = configured_message_limits();
    bool has_producer_state = stream->producers || stream->messages_added || stream->messages_repeated ||
                              own.duration_s != usual.duration_s || own.per_producer != usual.per_producer;
    int version = has_producer_state ? RDB_VERSION_PRODUCERS : RDB_VERSION_PLAIN;
    struct id_cursor cursor;
    ID_TREE_EACH (struct name_slot, slot, &stream->groups, STREAM_ID_MIN, &cursor) {
        int needed = version_for_group(slot->record);
        version = MAX(version, needed);
    }
    rdb_require_version(writer, version);
    switch (version) {
    case RDB_VERSION_RELEASES: return RDB_STREAM_WITH_RELEASES;
    case RDB_VERSION_PRODUCERS: return RDB_STREAM_WITH_PRODUCERS;
    case RDB_VERSION_ACTIVE_TIMES: return RDB_STREAM_WITH_ACTIVE_TIMES;
    default: return RDB_STREAM_WITH_COUNTERS;
    }
}
