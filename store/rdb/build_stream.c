#include <stdlib.h>

#include "store/commands/stream/shared.h"
#include "store/rdb/build.h"

#define FAULT_NODE "a stream's node is malformed"
#define FAULT_COUNTERS "a stream's counters do not match its entries"
#define FAULT_PENDING "a pending entry does not have exactly one owner"
#define FAULT_NAME "a stream has the same name twice"

enum { FIELDS_MAX = 1 << 26 };

struct word_space {
    char digits[INT64_TEXT_MAX];
};

/* Room for one entry's fields and values. */
struct words {
    struct str *items;
    struct word_space *spaces;
    size_t count, capacity;
};

struct builder {
    struct rdb_body *body;
    struct rdb_input *in;
    struct stream *stream;
    struct stream_id highest_id; /* Deleted or not. */
    struct words shared, own;
};

static struct stream_id get_id(struct rdb_input *in) {
    uint64_t ms = rdb_get_length(in);
    return (struct stream_id){ms, rdb_get_length(in)};
}

static struct stream_id get_raw_id(struct rdb_input *in) {
    uint64_t ms = __builtin_bswap64(rdb_get_unsigned(in, 8));
    return (struct stream_id){ms, __builtin_bswap64(rdb_get_unsigned(in, 8))};
}

static int64_t get_time_ms(struct rdb_input *in, int64_t least) {
    int64_t time_ms = rdb_get_int64(in);
    return MAX(time_ms, least);
}

static int64_t get_counter(struct rdb_input *in) {
    uint64_t counter = rdb_get_length(in);
    return (int64_t)MIN(counter, (uint64_t)INT64_MAX);
}

/* Entries */

static void read_field_count(struct rdb_sequence *node, struct words *words) {
    uint64_t fields = (uint64_t)rdb_sequence_next_number(node);
    bool plausible = fields && fields <= node->left && fields <= FIELDS_MAX;
    words->count = rdb_check(node->in, plausible, FAULT_NODE) ? 2 * fields : 0;
    if (words->count <= words->capacity) return;
    words->capacity = words->count;
    words->items =
        mem_realloc(words->items, words->capacity * (sizeof *words->items + sizeof *words->spaces));
    words->spaces = (struct word_space *)(words->items + words->capacity);
}

static ALWAYS_INLINE void read_words(struct rdb_sequence *node, struct words *words, size_t first,
                                     size_t step) {
    for (size_t i = first; i < words->count; i += step)
        words->items[i] = packed_str_in(words->spaces[i].digits, rdb_sequence_next(node));
}

/* Returns its flags. */
static int64_t read_entry(struct builder *b, struct rdb_sequence *node, struct stream_id base,
                          bool starts_node) {
    size_t left_before = node->left;
    int64_t flags = rdb_sequence_next_number(node);
    struct stream_id id = {.ms = base.ms + (uint64_t)rdb_sequence_next_number(node)};
    id.seq = base.seq + (uint64_t)rdb_sequence_next_number(node);
    bool shares = flags & RDB_ENTRY_SHARES_NAMES;
    struct words *words = shares ? &b->shared : &b->own;
    if (!shares) read_field_count(node, words);
    read_words(node, words, shares, 1 + shares);
    int64_t taken = (int64_t)(left_before - node->left);
    rdb_check(b->in, rdb_sequence_next_number(node) == taken && words->count, FAULT_NODE);
    if (!rdb_check(b->in, id_less(b->highest_id, id), "a stream's entries are out of order")) return 0;

    struct entry_words all = entry_words_of(words->items, words->count);
    if (!rdb_check(b->in, all.bytes <= STREAM_ENTRY_BYTES_MAX, "a stream's entry is too large")) return 0;
    log_restore(&b->stream->log, id, all, starts_node, flags & RDB_ENTRY_DELETED, configured_node_limits());
    b->highest_id = id;
    return flags;
}

static void read_node(struct builder *b) {
    struct rdb_input key = rdb_input_of(rdb_get_string(b->in), NULL);
    rdb_check(b->in, rdb_left(&key) == RDB_STREAM_ID_LEN, FAULT_NODE);
    struct stream_id base = get_raw_id(&key);
    struct rdb_sequence node = rdb_sequence_open(b->in, LAYOUT_LISTPACK, 1);
    uint64_t live = (uint64_t)rdb_sequence_next_number(&node),
             deleted = (uint64_t)rdb_sequence_next_number(&node);
    read_field_count(&node, &b->shared);
    read_words(&node, &b->shared, 0, 2);
    rdb_check(b->in, rdb_sequence_next_number(&node) == 0, FAULT_NODE);
    for (bool first = true; rdb_sequence_has_more(&node); first = false) {
        int64_t flags = read_entry(b, &node, base, first);
        --*(flags & RDB_ENTRY_DELETED ? &deleted : &live);
        /* Our nodes share the first entry's names. Any others would be stored again for every entry. */
        if (first && !(flags & RDB_ENTRY_SHARES_NAMES)) b->shared.count = 0;
    }
    rdb_check(b->in, !live && !deleted, FAULT_NODE);
}

static void read_counters(struct builder *b) {
    struct stream *stream = b->stream;
    uint64_t length = stream->entries_added = rdb_get_length(b->in);
    struct stream_id last_id = get_id(b->in);
    if (b->body->type >= RDB_STREAM_WITH_COUNTERS) {
        get_id(b->in); /* The first, which the log knows. */
        stream->max_deleted_id = get_id(b->in);
        stream->entries_added = rdb_get_length(b->in);
    }
    struct stream_entry last;
    bool agree = length == stream->log.length && length <= stream->entries_added &&
                 !(log_last(&stream->log, &last) && id_less(last_id, last.id));
    if (rdb_check(b->in, agree, FAULT_COUNTERS)) stream_set_last_id(stream, last_id);
}

/* Groups */

/* A group's pending entries come first, and who owns them only afterwards. */
struct unassigned {
    struct pending *items;
    size_t count, claimed;
};

static int compare_ids(const void *a, const void *b) {
    const struct stream_id *first = a, *second = b;
    return id_less(*second, *first) - id_less(*first, *second);
}

static struct unassigned read_pending(struct rdb_input *in) {
    struct unassigned all = {.count = rdb_get_count(in, RDB_STREAM_ID_LEN + sizeof(int64_t) + 1)};
    all.items = arena_alloc(in->arena, all.count * sizeof *all.items);
    for (size_t i = 0; i < all.count; i++) {
        struct pending *pending = &all.items[i];
        *pending = (struct pending){.id = get_raw_id(in)};
        pending->delivered_ms = get_time_ms(in, 0);
        pending->deliveries = get_counter(in);
        rdb_check(in, !i || id_less(pending[-1].id, pending->id), "pending entries are out of order");
    }
    return all;
}

/* Released entries are assigned as they come, since that is their order; the others wait to go in by id. */
static void read_claims(struct rdb_input *in, struct unassigned *all, struct group *group,
                        struct consumer *owner) {
    for (size_t left = rdb_get_count(in, RDB_STREAM_ID_LEN); left; left--, all->claimed++) {
        struct stream_id id = get_raw_id(in);
        struct pending *pending = bsearch(&id, all->items, all->count, sizeof *pending, compare_ids);
        if (!pending || pending->owner || group_find_pending(group, id)) return rdb_fail(in, FAULT_PENDING);
        pending->owner = owner;
        if (!owner) group_assign(group, id, NULL, 0, pending->deliveries);
    }
}

static void read_consumer(struct builder *b, struct group *group, struct unassigned *all) {
    struct str name = rdb_get_string(b->in);
    if (!rdb_check(b->in, !names_find(&group->consumers, name), FAULT_NAME)) return;
    struct consumer *consumer = group_add_consumer(group, name, get_time_ms(b->in, 0));
    consumer->active_ms =
        b->body->type >= RDB_STREAM_WITH_ACTIVE_TIMES ? get_time_ms(b->in, NEVER_ACTIVE) : consumer->seen_ms;
    read_claims(b->in, all, group, consumer);
}

static void read_group(struct builder *b) {
    struct rdb_input *in = b->in;
    struct str name = rdb_get_string(in);
    struct stream_id last_id = get_id(in);
    bool counted = b->body->type >= RDB_STREAM_WITH_COUNTERS;
    int64_t entries_read = counted ? (int64_t)rdb_get_length(in) : ENTRIES_READ_UNKNOWN;
    rdb_check(in, entries_read >= ENTRIES_READ_UNKNOWN, FAULT_COUNTERS);
    if (!rdb_check(in, !names_find(&b->stream->groups, name), FAULT_NAME)) return;
    struct group *group = group_add(&b->stream->groups, name, last_id, entries_read);
    if (!counted) stream_advance_group(b->stream, group, last_id); /* Works the count out, if it can. */

    struct unassigned all = read_pending(in);
    for (size_t left = rdb_get_count(in, 1); left && !in->fault; left--) read_consumer(b, group, &all);
    if (b->body->type >= RDB_STREAM_WITH_RELEASES) read_claims(in, &all, group, NULL);
    if (!rdb_check(in, all.claimed == all.count, FAULT_PENDING)) return;
    for (const struct pending *pending = all.items; pending < all.items + all.count; pending++)
        if (pending->owner)
            group_assign(group, pending->id, pending->owner, pending->delivered_ms, pending->deliveries);
}

/* Producers */

static void read_producer(struct builder *b) {
    struct str producer = rdb_get_string(b->in);
    for (size_t left = rdb_get_count(b->in, 3); left; left--) {
        struct str message = rdb_get_string(b->in);
        struct stream_id id = get_id(b->in);
        if (!rdb_check(b->in, !producers_find(b->stream->producers, producer, message), FAULT_NAME)) return;
        stream_remember(b->stream, producer, message, id, 0);
    }
}

static void read_each(struct builder *b, void (*read_one)(struct builder *b)) {
    for (size_t left = rdb_get_count(b->in, 1); left && !b->in->fault; left--) {
        read_one(b);
        rdb_body_forget(b->body);
    }
}

static void read_producers(struct builder *b) {
    uint64_t duration_s = rdb_get_length(b->in), per_producer = rdb_get_length(b->in);
    bool in_range = duration_s - 1 < MESSAGE_DURATION_MAX_S && per_producer - 1 < MESSAGES_PER_PRODUCER_MAX;
    if (!rdb_check(b->in, in_range, "a stream's idempotency limits are out of range")) return;
    b->stream->message_limits = (struct message_limits){(uint32_t)duration_s, (uint32_t)per_producer};
    read_each(b, read_producer);
    b->stream->messages_added = (uint64_t)get_counter(b->in);
    b->stream->messages_repeated = (uint64_t)get_counter(b->in);
}

struct stream *rdb_build_stream(struct rdb_body *body) {
    struct builder b = {.body = body, .in = &body->in, .stream = stream_new(configured_message_limits())};
    read_each(&b, read_node);
    mem_free(b.shared.items);
    mem_free(b.own.items);
    read_counters(&b);
    read_each(&b, read_group);
    if (body->type >= RDB_STREAM_WITH_PRODUCERS) read_producers(&b);
    return b.stream;
}
