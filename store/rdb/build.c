#include "store/rdb/build.h"

#include <math.h>

#include "core/base/real.h"
#include "store/rdb/decode.h"
#include "store/rdb/distinct.h"
#include "store/rdb/module.h"
#include "store/types/hash/hash.h"
#include "store/types/list/list.h"
#include "store/types/set/set.h"
#include "store/types/zset/zset.h"

#define FAULT_REPEAT "a member or field appears twice"

enum { TEXT_BATCH = LIST_BATCH, AT_ONCE_MAX = 1024 };

struct texts {
    struct str items[TEXT_BATCH];
    char digits[TEXT_BATCH][INT64_TEXT_MAX];
};

/* The strings of the other layouts all lie in one, which has to last. */
static void forget_batch(struct rdb_body *body, const struct rdb_sequence *sequence) {
    if (sequence->layout == LAYOUT_PLAIN) rdb_body_forget(body);
}

static size_t read_texts(struct rdb_body *body, struct rdb_sequence *sequence, struct texts *texts) {
    forget_batch(body, sequence);
    size_t count = MIN(sequence->left, (size_t)TEXT_BATCH);
    for (size_t i = 0; i < count; i++)
        texts->items[i] = packed_str_in(texts->digits[i], rdb_sequence_next(sequence));
    return body->in.fault ? 0 : count;
}

static struct list *build_list(struct rdb_body *body) {
    struct rdb_input *in = &body->in;
    struct list *list = NULL;
    for (size_t nodes = body->shape.in_nodes ? rdb_get_count(in, 1) : 1; nodes && !in->fault; nodes--) {
        enum rdb_layout layout = body->shape.layout;
        if (body->type == RDB_LIST_OF_LISTPACKS) {
            uint64_t form = rdb_get_length(in);
            rdb_check(in, form == RDB_NODE_PLAIN || form == RDB_NODE_LISTPACK, "a list's node is malformed");
            if (form == RDB_NODE_PLAIN) layout = LAYOUT_LONE;
        }
        struct rdb_sequence sequence = rdb_sequence_open(in, layout, 1);
        struct texts texts;
        for (size_t count; (count = read_texts(body, &sequence, &texts));)
            list_append(&list, texts.items, count);
        rdb_body_forget(body);
    }
    return list;
}

static struct packed_item item_at(const void *items, size_t index) {
    return ((const struct packed_item *)items)[index];
}

static struct packed_item name_at(const void *items, size_t index) { return item_at(items, 2 * index); }

/* Most sets and hashes are built in one step. NULL for any other, with the sequence as it was. */
static void *build_at_once(struct rdb_body *body, struct rdb_sequence *sequence) {
    size_t count = sequence->left;
    if (!count || count > AT_ONCE_MAX) return NULL;
    struct rdb_sequence ahead = *sequence;
    struct rdb_input in = body->in;
    ahead.in = &in;
    struct packed_item *items = arena_alloc(in.arena, count * sizeof *items);
    for (size_t i = 0; i < count; i++) items[i] = packed_canonical(rdb_sequence_next(&ahead));
    if (in.fault) return NULL;

    void *value = NULL;
    if (body->shape.kind == KIND_HASH) {
        if (all_distinct(items, count / 2, name_at, in.arena)) value = hash_of_distinct(items, count / 2);
    } else if (ahead.layout == LAYOUT_INTSET || all_distinct(items, count, item_at, in.arena)) {
        value = set_of_distinct(items, count, ahead.layout != LAYOUT_LISTPACK);
    }
    if (value) body->in = in;
    return value;
}

static void reserve(const struct dict *empty, size_t count) {
    if (empty) table_reserve((struct table *)&empty->table, count);
}

/* Only integers may be sorted: anything else keeps the order in which it was saved. */
static struct set *new_set(const struct rdb_sequence *sequence, const struct packed_item *first,
                           size_t count) {
    struct set *set = sequence->layout == LAYOUT_LISTPACK ? set_new(SET_LISTPACK) : NULL;
    size_t telling = 0;
    while (telling < count - 1 && !packed_canonical(first[telling]).ptr) telling++;
    struct str sample = PACKED_STR(first[telling]);
    set_expect(&set, &sample, count + sequence->left);
    reserve(set_dict(set), count + sequence->left);
    return set;
}

static struct set *build_set(struct rdb_body *body) {
    struct rdb_sequence sequence = rdb_sequence_open(&body->in, body->shape.layout, 1);
    struct set *set = build_at_once(body, &sequence);
    if (set) return set;
    while (rdb_sequence_has_more(&sequence)) {
        struct packed_item items[SET_BATCH];
        size_t count = MIN(sequence.left, (size_t)SET_BATCH);
        for (size_t i = 0; i < count; i++) items[i] = rdb_sequence_next(&sequence);
        if (!set) set = new_set(&sequence, items, count);
        rdb_check(&body->in, set_add_batch(&set, items, count, false) == count, FAULT_REPEAT);
        forget_batch(body, &sequence);
    }
    return set;
}

static struct hash *build_hash(struct rdb_body *body) {
    struct rdb_sequence sequence = rdb_sequence_open(&body->in, body->shape.layout, 2);
    struct hash *hash = build_at_once(body, &sequence);
    if (hash) return hash;
    hash_expect(&hash, sequence.left / 2);
    reserve(hash_dict(hash), sequence.left / 2);
    struct texts texts;
    for (size_t count; (count = read_texts(body, &sequence, &texts) / 2);)
        rdb_check(&body->in, hash_set_pairs(&hash, texts.items, count) == count, FAULT_REPEAT);
    return hash;
}

struct timed_field {
    struct str name, value;
    int64_t deadline_ms;
};

static struct timed_field read_timed_field(struct rdb_body *body, struct rdb_sequence *sequence,
                                           uint64_t earliest_ms) {
    struct rdb_input *in = &body->in;
    bool from_valkey = body->type == RDB_VALKEY_HASH_DEADLINES;
    uint64_t stored = sequence->layout == LAYOUT_PLAIN && !from_valkey ? rdb_get_length(in) : 0;
    struct timed_field field = {.name = rdb_sequence_next_text(sequence)};
    field.value = rdb_sequence_next_text(sequence);
    if (from_valkey) stored = (uint64_t)rdb_get_int64(in);
    if (sequence->layout != LAYOUT_PLAIN) stored = (uint64_t)rdb_sequence_next_number(sequence);

    field.deadline_ms = DEADLINE_NONE;
    if (stored == (from_valkey ? UINT64_MAX : 0)) return field;
    int64_t at_ms = (int64_t)(body->type == RDB_HASH_DEADLINES ? earliest_ms + stored - 1 : stored);
    rdb_check(in, at_ms >= 0, "a field's deadline is out of range");
    /* Valkey allows deadlines beyond the year 4199. */
    field.deadline_ms = MAX(MIN(at_ms, HASH_DEADLINE_MAX_MS), 1);
    return field;
}

static void add_timed_field(struct rdb_input *in, struct hash **hash, const struct timed_field *field) {
    struct hash_slot slot;
    hash_find(*hash, field->name, &slot);
    if (rdb_check(in, !slot.found, FAULT_REPEAT)) hash_set(hash, &slot, field->value, field->deadline_ms);
}

static struct hash *build_timed_hash(struct rdb_body *body) {
    struct rdb_input *in = &body->in;
    uint64_t earliest_ms = body->shape.has_earliest ? (uint64_t)rdb_get_int64(in) : 0;
    size_t stride = body->shape.layout == LAYOUT_PLAIN ? 2 : 3;
    struct rdb_sequence sequence = rdb_sequence_open(in, body->shape.layout, stride);
    if (!sequence.left) return NULL;
    struct hash *hash = NULL;
    hash_expect(&hash, sequence.left / stride);
    hash_expect_deadlines(&hash);
    reserve(hash_dict(hash), sequence.left / stride);
    /* A small hash puts a field before those with the same deadline, so these go in from the last. */
    VEC(struct timed_field) held = {0};
    while (rdb_sequence_has_more(&sequence)) {
        struct timed_field field = read_timed_field(body, &sequence, earliest_ms);
        if (field.deadline_ms != DEADLINE_NONE && !hash_dict(hash))
            *VEC_PUSH(&held) = field;
        else
            add_timed_field(in, &hash, &field);
        if (!held.count) forget_batch(body, &sequence);
    }
    while (held.count) add_timed_field(in, &hash, &held.items[--held.count]);
    VEC_FREE(&held);
    return hash;
}

static inline double read_score(struct rdb_body *body, struct rdb_sequence *sequence) {
    double score;
    if (sequence->layout != LAYOUT_PLAIN) {
        struct packed_item item = rdb_sequence_next(sequence);
        if (!item.ptr) return (double)item.number;
        return parse_double((struct str){item.ptr, item.len}, &score) ? score : NAN;
    }
    sequence->left--;
    if (body->type == RDB_ZSET_TEXT_SCORES) return rdb_get_text_score(&body->in);
    memcpy(&score, &(int64_t){rdb_get_int64(&body->in)}, sizeof score);
    return score;
}

static struct packed_item member_at(const void *items, size_t index) {
    return packed_raw(((const struct zset_item *)items)[index].member);
}

static struct zset *build_zset(struct rdb_body *body) {
    enum { COUNT_MAX = 1 << 29 };
    struct rdb_input *in = &body->in;
    struct rdb_sequence sequence = rdb_sequence_open(in, body->shape.layout, 2);
    size_t count = sequence.left / 2;
    rdb_check(in, body->type != RDB_ZSET || count <= rdb_left(in) / (1 + sizeof(double)), RDB_FAULT_SHORT);
    if (!rdb_check(in, count <= COUNT_MAX, "a sorted set has too many members") || !count) return NULL;

    /* The plain layout usually descends and the others ascend; sorting then has nothing to do. */
    struct zset_item *items = arena_alloc(in->arena, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        struct zset_item *item = &items[sequence.layout == LAYOUT_PLAIN ? count - 1 - i : i];
        item->member = rdb_sequence_next_text(&sequence);
        item->score = read_score(body, &sequence);
        if (!rdb_check(in, !isnan(item->score), "a score is not a number")) return NULL;
    }
    if (!rdb_check(in, all_distinct(items, count, member_at, in->arena), FAULT_REPEAT)) return NULL;
    zset_sort_items(items, count);
    return zset_of_sorted(items, count);
}

static void *build_collection(struct rdb_body *body) {
    switch (body->shape.kind) {
    case KIND_LIST: return build_list(body);
    case KIND_SET: return build_set(body);
    case KIND_ZSET: return build_zset(body);
    case KIND_HASH: return body->shape.has_deadlines ? build_timed_hash(body) : build_hash(body);
    case KIND_STREAM: return rdb_build_stream(body);
    case KIND_BLOOM:
    case KIND_SUGGESTIONS: return rdb_build_module(body);
    default: rdb_fail(&body->in, "its type is one that Gyre lacks"); return NULL;
    }
}

static void free_value(struct rdb_value value) {
    while (value.built && !value_types[value.kind].free_some(value.built)) continue;
}

const char *rdb_build(struct rdb_body *body, int type, struct str bytes, struct rdb_value *value) {
    body->in = rdb_input_of(bytes, &body->arena);
    body->type = type;
    body->shape = rdb_shape_of(type);
    if (type == RDB_MODULE) body->shape.kind = rdb_module_kind(type, body->in);
    body->arena.chunks = NULL;
    rdb_body_forget(body);
    *value = (struct rdb_value){.kind = body->shape.kind};
    if (type == RDB_STRING)
        value->text = rdb_get_string(&body->in);
    else
        value->built = build_collection(body);
    if (!rdb_check(&body->in, !rdb_left(&body->in), "something follows the value")) free_value(*value);
    return body->in.fault;
}

void rdb_value_store(const struct key *key, struct rdb_value value, int64_t deadline_ms) {
    if (value.kind == KIND_STRING)
        db_set_string(key, value.text, deadline_ms);
    else if (value.built)
        db_set_value(key, value.kind, value.built, deadline_ms);
    else
        db_delete(key);
}

bool rdb_store(const struct key *key, int type, struct str body, int64_t deadline_ms, struct buf *why) {
    struct rdb_body reading;
    struct rdb_value value;
    const char *fault = rdb_build(&reading, type, body, &value);
    if (fault)
        buf_printf(why, "%s", fault);
    else
        rdb_value_store(key, value, deadline_ms);
    rdb_body_forget(&reading);
    return !fault;
}
