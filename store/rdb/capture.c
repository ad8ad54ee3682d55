/* Writes a large value as it was at one moment.
 *
 * A list or a stream lends its nodes, and copies those that it changes. Anything else may be written in any
 * order, so a piece that is about to change is written out of turn and marked. */
#include "store/rdb/module.h"
#include "store/rdb/stream_state.h"
#include "store/types/hash/large.h"
#include "store/types/list/node.h"
#include "store/types/set/set.h"
#include "store/types/suggest/suggestions.h"
#include "store/types/zset/skiplist.h"

/* Work is counted in bytes read, and an element costs this many beyond its own. */
enum { ELEMENT_WORK = 24, SLICE_WORK = 32 << 10, LARGE_WORK = 4 * SLICE_WORK };

struct rdb_capture {
    struct rdb_writer *writer;
    bool (*step)(struct rdb_capture *capture); /* Writes a piece. False if none was left. */
    enum value_kind kind;
    size_t work;

    /* Unordered values */
    struct observer observer, **observed;
    size_t elements_left;
    uint64_t *marks;
    size_t mark_count; /* Any higher piece is new. */
    const struct dict *dict;
    uint32_t next_ref;
    int64_t earliest_ms;
    const struct bloom *bloom;
    const struct skiplist *skiplist;
    const struct leaf *next_leaf; /* No unmarked leaf is above it. */

    /* Ordered values */
    struct packed **list_nodes;
    struct stream_node *stream_nodes;
    size_t node_count, next_node;
    struct buf scratch;
    struct stream_state *stream_state;
};

/* True if it had no mark. */
static bool mark(struct rdb_capture *capture, uint32_t piece) {
    if (piece >= capture->mark_count) return false;
    uint64_t *word = &capture->marks[piece / 64], before = *word;
    *word |= 1ULL << piece % 64;
    return *word != before;
}

static void observe(struct rdb_capture *capture, struct observer **observed, size_t pieces, size_t elements) {
    ASSERT(!*observed);
    *observed = &capture->observer;
    capture->observed = observed;
    capture->marks = mem_zalloc((pieces / 64 + 1) * sizeof *capture->marks);
    capture->mark_count = pieces;
    capture->elements_left = elements;
}

static struct rdb_capture *capture_of(struct observer *observer) {
    return CONTAINER_OF(observer, struct rdb_capture, observer);
}

/* Sets, hashes and suggestions */

static void put_record(struct observer *observer, uint32_t ref) {
    struct rdb_capture *capture = capture_of(observer);
    capture->work += ELEMENT_WORK;
    if (!mark(capture, ref)) return;
    struct dict_item item = dict_at(capture->dict, ref);
    if (capture->kind == KIND_HASH)
        rdb_put_field(capture->writer, large_hash_decode(item), capture->earliest_ms);
    else if (capture->kind == KIND_SUGGESTIONS)
        rdb_put_suggestion(capture->writer, item);
    else
        rdb_put_string(capture->writer, item.key);
    capture->work += item.key.len + item.value_len;
    capture->elements_left--;
}

static void pass_over_record(struct observer *observer, uint32_t ref) { mark(capture_of(observer), ref); }

static bool step_dict(struct rdb_capture *capture) {
    if (!capture->elements_left) return false;
    uint32_t ref = pool_next(&capture->dict->pool, capture->next_ref);
    ASSERT(ref != REF_NONE);
    put_record(&capture->observer, ref);
    capture->next_ref = ref + 1;
    return true;
}

static const struct dict *dict_of(const struct entry *entry) {
    if (entry->kind == KIND_SUGGESTIONS) return &((const struct suggestions *)entry_value(entry))->records;
    return entry->kind == KIND_HASH ? hash_dict(entry_value(entry)) : set_dict(entry_value(entry));
}

static void begin_dict(struct rdb_capture *capture, const struct entry *entry) {
    struct dict *dict = (struct dict *)dict_of(entry);
    capture->dict = dict;
    capture->step = step_dict;
    capture->observer = (struct observer){put_record, pass_over_record};
    if (entry->kind == KIND_HASH) capture->earliest_ms = hash_next_deadline(entry_value(entry));
    observe(capture, &dict->observer, dict->pool.pages.count << POOL_SLOT_BITS, dict_count(dict));
}

/* Sorted sets. From the top down, so that a loader has little or nothing to sort. */

static void put_leaf(struct observer *observer, uint32_t number) {
    struct rdb_capture *capture = capture_of(observer);
    const struct leaf *leaf = capture->skiplist->leaves.items[number].leaf;
    if (leaf == capture->next_leaf) capture->next_leaf = leaf_neighbour(leaf, true);
    capture->work += 8 * ELEMENT_WORK;
    if (!mark(capture, number)) return;
    for (unsigned i = leaf->node.count; i--;) {
        struct zset_item item = leaf_item(leaf, i);
        rdb_put_scored(capture->writer, item);
        capture->work += ELEMENT_WORK + item.member.len;
    }
    capture->elements_left -= leaf->node.count;
}

static bool step_skiplist(struct rdb_capture *capture) {
    if (!capture->elements_left) return false;
    ASSERT(capture->next_leaf);
    put_leaf(&capture->observer, capture->next_leaf->number);
    return true;
}

static void begin_skiplist(struct rdb_capture *capture, struct skiplist *list) {
    capture->skiplist = list;
    capture->next_leaf = skiplist_end_leaf(list, true);
    capture->step = step_skiplist;
    capture->observer = (struct observer){put_leaf};
    observe(capture, &list->observer, list->leaves.count, list->count);
}

/* Bloom filters */

static void put_bloom_piece(struct observer *observer, uint32_t piece) {
    struct rdb_capture *capture = capture_of(observer);
    capture->work += ELEMENT_WORK;
    if (!mark(capture, piece)) return;
    rdb_put_bloom_piece(capture->writer, capture->bloom, piece);
    capture->work += BLOOM_PIECE_BYTES;
    capture->elements_left--;
}

static bool step_bloom(struct rdb_capture *capture) {
    if (!capture->elements_left) return false;
    put_bloom_piece(&capture->observer, capture->next_ref++);
    return true;
}

static void begin_bloom(struct rdb_capture *capture, struct bloom *bloom) {
    capture->bloom = bloom;
    capture->step = step_bloom;
    capture->observer = (struct observer){put_bloom_piece};
    observe(capture, &bloom->observer, bloom_piece_count(bloom), bloom_piece_count(bloom));
}

/* Lists */

static size_t list_node_work(const struct packed *node) {
    /* A blob is spliced in, unless it is short enough to compress. */
    if (node_blob(node)) return MIN(node_blob(node)->len, (uint32_t)SLICE_WORK);
    return node->size + (size_t)node->count * ELEMENT_WORK;
}

static bool step_list(struct rdb_capture *capture) {
    if (capture->next_node == capture->node_count) return false;
    struct packed *node = capture->list_nodes[capture->next_node++];
    if (node_blob(node)) {
        rdb_put_blob(capture->writer, node_blob(node));
    } else {
        for (struct packed_pos at = packed_begin(); !packed_at_end(node, at);)
            rdb_put_item(capture->writer, packed_next(node, &at));
    }
    capture->work += list_node_work(node);
    list_return_node(node);
    return true;
}

static void begin_list(struct rdb_capture *capture, struct large_list *list) {
    capture->step = step_list;
    capture->list_nodes = list_lend_nodes(list, &capture->node_count);
}

static bool list_is_large(const struct large_list *list) {
    if (is_packed(list)) return false;
    size_t work = 0;
    for (size_t index = 0; index < list->len && work <= LARGE_WORK;) {
        const struct packed *node = *place_of(list, index).node;
        work += list_node_work(node);
        index += node->count;
    }
    return work > LARGE_WORK;
}

/* Streams */

static size_t stream_node_work(const struct stream_node *node) {
    return node->size + (size_t)node->block->count * 4 * ELEMENT_WORK;
}

static bool step_stream(struct rdb_capture *capture) {
    if (capture->next_node < capture->node_count) {
        const struct stream_node *node = &capture->stream_nodes[capture->next_node++];
        rdb_put_stream_node(capture->writer, node, &capture->scratch);
        capture->work += stream_node_work(node);
        log_return_node(node);
        return true;
    }
    capture->work += SLICE_WORK / 4;
    return !stream_state_write_some(capture->stream_state, capture->writer);
}

static void begin_stream(struct rdb_capture *capture, struct stream *stream, enum rdb_type type) {
    capture->step = step_stream;
    capture->node_count = log_node_count(&stream->log);
    capture->stream_nodes = log_lend_nodes(&stream->log);
    capture->stream_state = stream_state_capture(stream, type);
}

static bool stream_is_large(const struct stream *stream) {
    size_t work = 0;
    struct id_cursor groups;
    ID_TREE_EACH (struct name_slot, slot, &stream->groups, STREAM_ID_MIN, &groups)
        work += ((const struct group *)slot->record)->pending.count * 2 * ELEMENT_WORK;
    struct log_cursor cursor;
    for (log_seek(&stream->log, STREAM_ID_MIN, &cursor); cursor.node && work <= LARGE_WORK;
         log_next_node(&cursor))
        work += stream_node_work(cursor.node);
    return work > LARGE_WORK;
}

/* Any value */

/* Long members lie outside the leaves, uncounted, so one leaf stands for all. */
static bool skiplist_is_large(const struct skiplist *list) {
    if (is_packed(list) || !list->height) return false;
    const struct leaf *leaf = skiplist_end_leaf(list, true);
    size_t work = 0;
    for (unsigned i = 0; i < leaf->node.count; i++) work += ELEMENT_WORK + leaf_item(leaf, i).member.len;
    return work * list->count > (size_t)LARGE_WORK * leaf->node.count;
}

bool rdb_entry_is_large(const struct entry *entry) {
    switch (entry->kind) {
    case KIND_STRING: return false;
    case KIND_LIST: return list_is_large(entry_value(entry));
    case KIND_ZSET: return skiplist_is_large(entry_value(entry));
    case KIND_STREAM: return stream_is_large(entry_value(entry));
    case KIND_BLOOM: return bloom_piece_count(entry_value(entry)) > SLICE_WORK / BLOOM_PIECE_BYTES;
    default: {
        const struct dict *dict = dict_of(entry);
        return dict && dict_count(dict) && dict->pool.bytes + dict_count(dict) * ELEMENT_WORK > LARGE_WORK;
    }
    }
}

struct rdb_capture *rdb_capture_begin(struct rdb_writer *writer, const struct entry *entry) {
    struct rdb_capture *capture = mem_alloc(sizeof *capture);
    *capture = (struct rdb_capture){.writer = writer, .kind = entry->kind};
    enum rdb_type type = rdb_put_opening(writer, entry);
    switch (entry->kind) {
    case KIND_LIST: begin_list(capture, entry_value(entry)); break;
    case KIND_ZSET: begin_skiplist(capture, entry_value(entry)); break;
    case KIND_STREAM: begin_stream(capture, entry_value(entry), type); break;
    case KIND_BLOOM: begin_bloom(capture, entry_value(entry)); break;
    default: begin_dict(capture, entry);
    }
    return capture;
}

bool rdb_capture_some(struct rdb_capture *capture) {
    for (capture->work = 0; capture->step(capture);)
        if (capture->work >= SLICE_WORK) return false;
    if (capture->kind == KIND_BLOOM || capture->kind == KIND_SUGGESTIONS) rdb_put_module_end(capture->writer);
    if (capture->observed) *capture->observed = NULL;
    mem_free(capture->marks);
    mem_free(capture->list_nodes);
    mem_free(capture->stream_nodes);
    buf_free(&capture->scratch);
    mem_free(capture);
    return true;
}
