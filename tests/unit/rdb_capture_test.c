/* Random writes between a capture's slices must show neither in what it writes, nor any less in the value. */
#include "tests/unit/seeded.h"

#include "core/config/setting.h"
#include "store/rdb/build.h"
#include "store/rdb/decode.h"
#include "store/rdb/encode.h"
#include "store/types/hash/hash.h"
#include "store/types/list/list.h"
#include "store/types/set/set.h"
#include "store/types/stream/stream.h"
#include "store/types/zset/zset.h"
#include "tests/unit/rdb_entry.h"

enum { ROUNDS = 12, ELEMENTS = 6000, WORD_MAX = 20000 };

/* Its own generator, so that a twin can be given the same writes. */
static uint64_t draws;

static size_t below(size_t limit) {
    draws++;
    return hash_bytes((struct str){(const char *)&draws, sizeof draws}) % limit;
}

static struct str word(char *space, size_t number) {
    size_t len = format_uint64(space, number);
    size_t padding = number % 997 == 0 ? WORD_MAX / 2 + number % 9000
                     : number % 5      ? number % 23
                                       : number % 131;
    memset(space + len, 'x', padding);
    return (struct str){space, len + padding};
}

static char spaces[2][WORD_MAX];

/* It lasts until the next but one. */
static struct str any_word(void) {
    static int turn;
    return word(spaces[turn ^= 1], below((size_t)2 * ELEMENTS));
}

static void free_value(enum value_kind kind, void *value) {
    while (value && !value_types[kind].free_some(value)) continue;
}

/* Each makes one write, or with `grows` one that adds. None leaves a value empty. */

static void write_list(void **value, bool grows) {
    struct list **list = (struct list **)value;
    struct str text = any_word();
    size_t len = *list ? list_len(*list) : 0;
    enum list_end end = (enum list_end)below(2);
    switch (grows || len < 3 ? 0 : below(7)) {
    case 0: return list_push(list, end, &text, 1);
    case 1: return list_insert(list, below(len + 1), text);
    case 2: return list_set(list, below(len), text);
    case 4: return list_append(list, (struct str[]){text, any_word(), text}, 3);
    case 3: list_remove(list, end, text, 2); return;
    default: return free_value(KIND_LIST, list_drop(list, end, below(30) ? 1 : below(len)));
    }
}

static void write_set(void **value, bool grows) {
    if (grows || set_count(*value) < 2 || below(2))
        set_add((struct set **)value, any_word());
    else
        set_remove((struct set **)value, any_word());
}

static void ignore_name(void *context, struct str name) { (void)context, (void)name; }

static void write_hash(void **value, bool grows) {
    struct hash **hash = (struct hash **)value;
    struct str name = any_word(), text = any_word();
    struct hash_slot slot;
    hash_find(*hash, name, &slot);
    int64_t deadline_ms = below(2) ? DEADLINE_NONE : 1 + (int64_t)below(1000);
    switch (grows || !slot.found ? 0 : below(5)) {
    case 0: return hash_set(hash, &slot, text, deadline_ms);
    case 1: return hash_set_value(hash, &slot, text);
    case 2: return hash_set_deadline(hash, &slot, deadline_ms);
    case 3: return hash_remove(hash, &slot);
    default: hash_expire(hash, (int64_t)below(50), SIZE_MAX, ignore_name, NULL);
    }
}

/* Removals alone, which make records move to other pages. */
static void write_shrinking_set(void **value, bool grows) {
    if (grows || set_count(*value) < 2) return write_set(value, true);
    for (int i = 0; i < 8 && set_count(*value) > 1; i++) set_remove((struct set **)value, any_word());
}

static void write_shrinking_hash(void **value, bool grows) {
    if (grows || hash_count(*value) < 2) return write_hash(value, true);
    for (int i = 0; i < 8 && hash_count(*value) > 1; i++) {
        struct hash_slot slot;
        hash_find(*value, any_word(), &slot);
        if (slot.found) hash_remove((struct hash **)value, &slot);
    }
}

static void write_zset(void **value, bool grows) {
    struct zset **zset = (struct zset **)value;
    if (!*zset) *zset = zset_new(0, 0);
    size_t count = zset_count(*zset), choice = grows || count < 3 ? 0 : below(40);
    if (choice < 20) {
        zset_put(zset, any_word(),
                 &(double){(double)below(3000) / 2 - (grows ? 0 : 100) + (choice ? 0 : 200)}, 0);
    } else if (choice < 38) {
        zset_remove(zset, any_word());
    } else {
        size_t span = 1 + below(MIN(count - 1, 200U));
        zset_remove_span(zset, zset_span_by_rank(choice == 38 ? count - span : below(count - span), span));
    }
}

static void delete_newest(struct stream *stream, size_t count) {
    struct stream_entry last;
    while (count-- && log_last(&stream->log, &last)) stream_delete(stream, last.id);
    if (log_last(&stream->log, &last)) stream_set_last_id(stream, last.id);
}

static void write_stream(void **value, bool grows) {
    if (!*value) *value = stream_new((struct message_limits){100, 100});
    struct stream *stream = *value;
    struct group *group = names_find(&stream->groups, STR("g"));
    if (!group)
        group_add_consumer(group = group_add(&stream->groups, STR("g"), STREAM_ID_MIN, 0), STR("c"), 1);
    struct stream_id id = {below(stream->last_id.ms + 1), 0};
    struct str words[] = {below(9) ? STR("f") : STR("other"), any_word()};
    struct trim trim = {TRIM_TO_LENGTH, stream->log.length * (90 + below(10)) / 100, .approximate = below(2)};
    switch (grows ? 0 : below(40)) {
    case 1: stream_trim(stream, &trim, &id); return;
    case 2: return delete_newest(stream, below(150));
    case 3 ... 12: stream_delete(stream, id); return;
    case 13 ... 20: return group_assign(group, id, names_find(&group->consumers, STR("c")), 5, 1);
    default:
        return stream_append(stream, (struct stream_id){stream->last_id.ms + 1, 0}, entry_words_of(words, 2),
                             (struct node_limits){4096, 100});
    }
}

/* A stream with no entries but pending ones, in two groups whose consumers come and go. */
static void write_pending(void **value, bool grows) {
    if (!*value) *value = stream_new((struct message_limits){100, 100});
    struct stream *stream = *value;
    struct str group_name = below(5) ? STR("g") : STR("h"), owner_name = {&"abcd"[below(4)], 1};
    struct group *group = names_find(&stream->groups, group_name);
    if (!group) group = group_add(&stream->groups, group_name, STREAM_ID_MIN, 0);
    struct consumer *owner = names_find(&group->consumers, owner_name);
    if (!owner) owner = group_add_consumer(group, owner_name, 1);
    struct stream_id id = {below(2 * (size_t)ELEMENTS), 0};
    size_t action = below(3000);
    if (action < 2 && (!grows || *owner_name.ptr == 'a')) return stream_remove_consumer(stream, group, owner);
    if (!grows && action == 2) return stream_destroy_group(stream, group);
    if (!grows && action < 20) return stream_tidy(stream, 1);
    if (!grows && action < 1200)
        group_acknowledge(group, id);
    else
        group_assign(group, id, below(9) ? owner : NULL, (int64_t)below(50), (int64_t)below(500));
}

static uint64_t digest_item(struct packed_item item, uint64_t salt) {
    return (hash_bytes(PACKED_STR(item)) ^ salt) * 0x9e3779b97f4a7c15U;
}

static struct buf flatten(struct output *out) {
    struct buf flat = {0};
    size_t done = 0;
    VEC_EACH (splice, &out->splices) {
        buf_append(&flat, (struct str){out->bytes + done, splice->at - done});
        buf_append(&flat, splice->bytes);
        done = splice->at;
    }
    buf_append(&flat, (struct str){out->bytes + done, out->len - done});
    output_free(out);
    return flat;
}

/* Sets and hashes have no order. The other kinds are always written alike when they are alike. */
static uint64_t digest(enum value_kind kind, void *value) {
    uint64_t sum = 0;
    if (kind == KIND_SET) {
        struct set_iter iter;
        set_iter_start(&iter, value);
        for (struct packed_item item; set_iter_read(&iter, &item, 1);) sum += digest_item(item, 0);
    } else if (kind == KIND_HASH) {
        struct packed_pos at = packed_begin();
        for (struct hash_field field; hash_read(value, &at, &field, 1);)
            sum += digest_item(field.name, digest_item(field.value, (uint64_t)field.deadline_ms));
    } else {
        struct output out = {0};
        rdb_put_value(&(struct rdb_writer){.out = &out}, lone_entry(&(union lone_entry){0}, kind, value));
        struct buf flat = flatten(&out);
        sum = hash_bytes(buf_str(&flat));
        buf_free(&flat);
    }
    return sum;
}

static uint64_t digest_written(enum value_kind kind, struct output *out) {
    output_raw(out, STR("\xff"));
    struct buf flat = flatten(out), why = {0};
    struct rdb_reader reader = {.file = buf_str(&flat)};
    struct rdb_item item;
    assert_true(rdb_next(&reader, NULL, &item, &why));
    assert_int_equal(reader.at, flat.len - 1);
    struct rdb_body body;
    struct rdb_value value;
    assert_null(rdb_build(&body, item.type, item.body, &value));
    uint64_t sum = digest(kind, value.built);
    rdb_body_forget(&body);
    free_value(kind, value.built);
    buf_free(&flat);
    return sum;
}

static void check_round(enum value_kind kind, void (*write)(void **, bool), size_t writes_per_slice) {
    void *value = NULL, *twin = NULL;
    uint64_t start = draws;
    for (int i = 0; i < ELEMENTS; i++) write(&value, true);
    draws = start;
    for (int i = 0; i < ELEMENTS; i++) write(&twin, true);
    uint64_t before = digest(kind, twin); /* Writing a value may tidy it. */

    struct output out = {0};
    struct rdb_writer writer = {.out = &out};
    const struct entry *entry = lone_entry(&(union lone_entry){0}, kind, value);
    assert_true(rdb_entry_is_large(entry));
    struct rdb_capture *capture = rdb_capture_begin(&writer, entry);
    size_t writes = 0, slices = 0;
    start = draws;
    do {
        for (size_t i = 0; i < writes_per_slice; i++, writes++) write(&value, false);
        slices++;
    } while (!rdb_capture_some(capture));
    for (int i = 0; i < 100; i++, writes++) write(&value, false);
    assert_true(writes_per_slice > 10 || slices > 3);
    assert_int_equal(digest_written(kind, &out), before);

    for (draws = start; writes; writes--) write(&twin, false);
    assert_int_equal(digest(kind, value), digest(kind, twin));
    free_value(kind, value);
    free_value(kind, twin);
}

static void check_kind(enum value_kind kind, void (*write)(void **, bool)) {
    size_t used = mem_used();
    for (int round = 0; round < ROUNDS; round++) check_round(kind, write, ((size_t)1 << round) - 1);
    assert_int_equal(mem_used(), used);
}

#define CAPTURE_TEST(name, kind)                                                                             \
    static void name##_is_written_as_it_was(void **state) {                                                  \
        (void)state;                                                                                         \
        check_kind(kind, write_##name);                                                                      \
    }

CAPTURE_TEST(list, KIND_LIST)
CAPTURE_TEST(set, KIND_SET)
CAPTURE_TEST(hash, KIND_HASH)
CAPTURE_TEST(shrinking_set, KIND_SET)
CAPTURE_TEST(shrinking_hash, KIND_HASH)
CAPTURE_TEST(zset, KIND_ZSET)
CAPTURE_TEST(stream, KIND_STREAM)
CAPTURE_TEST(pending, KIND_STREAM)

int main(void) {
    /* The compressor need not give the same bytes twice. */
    setting_set_default(setting_find(STR("rdbcompression")), STR("no"));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(list_is_written_as_it_was),
        cmocka_unit_test(set_is_written_as_it_was),
        cmocka_unit_test(hash_is_written_as_it_was),
        cmocka_unit_test(zset_is_written_as_it_was),
        cmocka_unit_test(stream_is_written_as_it_was),
        cmocka_unit_test(pending_is_written_as_it_was),
        cmocka_unit_test(shrinking_set_is_written_as_it_was),
        cmocka_unit_test(shrinking_hash_is_written_as_it_was),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
