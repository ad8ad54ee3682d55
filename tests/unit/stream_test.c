#include "core/memory/memory.h"
#include "store/types/stream/stream.h"
#include "tests/unit/seeded.h"

enum { ENTRIES = 3000, WORDS_MAX = 6 };

static const struct node_limits usual_nodes = {4096, 100};
static const struct message_limits usual_messages = {10, 3};

struct model_entry {
    struct stream_id id;
    bool live, pending;
    struct str words[WORDS_MAX];
    size_t word_count;
};

struct model {
    struct model_entry entries[ENTRIES];
    size_t count;
    struct stream *stream;
    struct group *group;
};

static size_t free_stream(struct stream *stream) {
    size_t slices = 1;
    while (!stream_free_some(stream)) slices++;
    return slices;
}

static struct str random_word(void) {
    static const char *const words[] = {"",
                                        "a",
                                        "0",
                                        "-1",
                                        "007",
                                        "-0",
                                        "4611686018427387903",
                                        "31",
                                        "4611686018427387904",
                                        "-9223372036854775808",
                                        "a longer word"};
    static const char long_word[70000] = "begins";
    if (!random_below(100)) return (struct str){long_word, random_below(sizeof long_word >> random_below(8))};
    return str_of(words[random_below(ARRAY_LEN(words))]);
}

static void add(struct model *m, struct node_limits limits) {
    struct model_entry *e = &m->entries[m->count++];
    struct stream_id last = m->stream->last_id;
    uint64_t step = 1 + random_below(1ULL << random_below(40));
    *e = (struct model_entry){.id = {last.ms, last.seq + step}, .live = true, .word_count = 4};
    if (random_below(2)) e->id = (struct stream_id){last.ms + step, random_below(300)};
    bool usual = random_below(4);
    if (!usual) e->word_count = 2 + 2 * random_below(WORDS_MAX / 2);
    for (size_t i = 0; i < e->word_count; i++)
        e->words[i] = usual && i % 2 == 0 ? STR("name") : random_word();
    stream_append(m->stream, e->id, entry_words_of(e->words, e->word_count), limits);
    m->group->last_id = e->id;
    e->pending = !random_below(20);
    if (e->pending) group_assign(m->group, e->id, NULL, 0, 1);
}

static void assert_entry(struct stream_entry *entry, const struct model_entry *e) {
    char space[INT64_TEXT_MAX];
    assert_true(id_equal(entry->id, e->id));
    assert_int_equal(entry->word_count, e->word_count);
    for (size_t i = 0; i < e->word_count; i += 2) {
        assert_true(str_equal(entry_next_field(entry, space), e->words[i]));
        assert_true(str_equal(entry_next_value(entry, space), e->words[i + 1]));
    }
}

static void check(const struct model *m, const struct stream_log *log) {
    struct log_cursor cursor;
    struct stream_entry entry = {0};
    size_t length = 0, middle = random_below(m->count);
    for (const struct model_entry *e = m->entries; e < m->entries + m->count; e++) {
        assert_int_equal(log_find(log, e->id, &entry), e->live);
        assert_int_equal(group_find_pending(m->group, e->id) != NULL, e->pending);
        if (e->live && !length++) assert_true(id_equal(log->first_id, e->id));
    }
    assert_int_equal(log->length, length);

    log_seek(log, m->entries[middle].id, &cursor);
    for (size_t i = middle; i < m->count; i++) {
        if (!m->entries[i].live) continue;
        assert_true(log_next(&cursor, &entry));
        assert_entry(&entry, &m->entries[i]);
    }
    assert_false(log_next(&cursor, &entry));
    log_seek_back(log, m->entries[middle].id, &cursor);
    for (size_t i = middle + 1; i--;) {
        if (!m->entries[i].live) continue;
        assert_true(log_prev(&cursor, &entry));
        assert_entry(&entry, &m->entries[i]);
    }
    assert_false(log_prev(&cursor, &entry));
}

static void trim_to_id(struct model *m) {
    size_t kept = random_below(m->count), removed = 0;
    struct trim trim = {.goal = TRIM_TO_ID, .min_id = m->entries[kept].id, .references = random_below(3)};
    for (struct model_entry *e = m->entries; e < m->entries + kept; e++) {
        if (!e->live || (e->pending && trim.references == REFERENCES_PROTECT)) continue;
        e->live = false;
        e->pending &= trim.references != REFERENCES_DELETE;
        removed++;
    }
    assert_int_equal(stream_trim(m->stream, &trim, &(struct stream_id){0}), removed);
}

/* As a codec would: node by node, deleted entries included. */
static struct stream *rebuilt(const struct stream *stream) {
    struct stream *built = stream_new(usual_messages);
    struct log_cursor cursor;
    for (log_seek(&stream->log, STREAM_ID_MIN, &cursor); cursor.node; log_next_node(&cursor))
        for (uint32_t i = 0; i < cursor.node->block->count; i++) {
            struct stream_entry entry = {0};
            struct str words[WORDS_MAX];
            char spaces[WORDS_MAX][INT64_TEXT_MAX];
            node_read(cursor.node, i, &entry);
            for (size_t w = 0; w < entry.word_count; w++)
                words[w] = (w % 2 ? entry_next_value : entry_next_field)(&entry, spaces[w]);
            log_restore(&built->log, entry.id, entry_words_of(words, entry.word_count), i == 0, entry.deleted,
                        usual_nodes);
        }
    return built;
}

static void entries_agree_with_an_array(void **state) {
    (void)state;
    static struct model m;
    const struct node_limits choices[] = {usual_nodes, {0, 1}, {0, 3}, {200, 0}, {0, 0}, {0, 500}};
    size_t used = mem_used();
    for (size_t round = 0; round < 4 * ARRAY_LEN(choices); round++) {
        m.count = 0;
        m.stream = stream_new(usual_messages);
        m.group = group_add(&m.stream->groups, STR("g"), STREAM_ID_MIN, 0);
        while (m.count < ENTRIES) {
            add(&m, choices[round % ARRAY_LEN(choices)]);
            struct model_entry *e = &m.entries[m.count - 1 - random_below(random_below(2) ? m.count : 1)];
            if (!random_below(4)) {
                assert_int_equal(stream_delete(m.stream, e->id), e->live);
                e->live = false;
            }
            if (!random_below(500)) trim_to_id(&m);
            if (!random_below(200)) check(&m, &m.stream->log);
        }
        struct stream *twins[] = {stream_copy(m.stream), rebuilt(m.stream)};
        for (size_t i = 0; i < ARRAY_LEN(twins); i++) {
            check(&m, &twins[i]->log);
            free_stream(twins[i]);
        }
        free_stream(m.stream);
    }
    assert_int_equal(mem_used(), used);
}

static struct stream *long_stream(uint64_t length) {
    struct stream *stream = stream_new(usual_messages);
    const struct str words[] = {STR("field"), STR("value")};
    for (uint64_t i = 1; i <= length; i++)
        stream_append(stream, (struct stream_id){i, 0}, entry_words_of(words, 2), usual_nodes);
    return stream;
}

static size_t tidy(struct stream *stream, int64_t now_ms) {
    size_t slices = 0;
    for (; stream_next_tidy_ms(stream) <= now_ms; slices++) stream_tidy(stream, now_ms);
    return slices;
}

static void large_parts_are_freed_in_slices(void **state) {
    (void)state;
    size_t used = mem_used();
    struct stream *stream = long_stream(500000);
    struct group *group = group_add(&stream->groups, STR("g"), STREAM_ID_MIN, 0);
    struct consumer *consumer = group_add_consumer(group, STR("c"), 1);
    for (uint64_t i = 1; i <= 200000; i++) group_assign(group, (struct stream_id){i, 0}, consumer, 1, 1);
    assert_in_range(free_stream(stream_copy(stream)), 20, 100);

    stream_destroy_group(stream, group);
    assert_in_range(tidy(stream, 1), 10, 100);
    struct trim trim = {.goal = TRIM_TO_LENGTH, .max_length = 150, .approximate = true};
    assert_int_equal(stream_trim(stream, &trim, &(struct stream_id){0}), 499800);
    assert_int_equal(log_node_count(&stream->log), 2);
    assert_in_range(tidy(stream, 1), 3, 10);
    assert_in_range(mem_used() - used, 0, 10000);
    free_stream(stream);
    assert_int_equal(mem_used(), used);
}

static void a_removed_consumer_is_unseen_while_it_is_purged_in_slices(void **state) {
    (void)state;
    enum { IDS = 30000 };
    size_t used = mem_used();
    struct stream *stream = stream_new(usual_messages);
    struct group *group = group_add(&stream->groups, STR("g"), STREAM_ID_MIN, 0);
    struct consumer *stays = group_add_consumer(group, STR("stays"), 1),
                    *goes = group_add_consumer(group, STR("goes"), 1);
    for (uint64_t i = 0; i < IDS; i++)
        group_assign(group, (struct stream_id){i, 0}, i % 3 == 1 ? stays : goes, 1, 1);
    stream_remove_consumer(stream, group, goes);
    assert_in_range(group->pending.count, IDS - 1000, IDS);

    assert_int_equal(group_pending_count(group), IDS / 3);
    assert_int_equal(group_last_pending(group)->id.ms, IDS - 2);
    struct id_cursor cursor;
    size_t seen = 0;
    GROUP_EACH_PENDING (pending, group, STREAM_ID_MIN, &cursor)
        assert_int_equal(pending->id.ms, 3 * seen++ + 1);
    assert_int_equal(seen, IDS / 3);
    assert_null(group_find_pending(group, (struct stream_id){9000, 0}));
    assert_false(group_acknowledge(group, (struct stream_id){9000, 0}));
    group_assign(group, (struct stream_id){9003, 0}, stays, 2, 1);
    assert_int_equal(group_pending_count(group), IDS / 3 + 1);

    assert_in_range(tidy(stream, 1), 10, 100);
    assert_int_equal(group->pending.count, IDS / 3 + 1);
    assert_int_equal(group_pending_count(group), IDS / 3 + 1);
    stream_remove_consumer(stream, group, stays);
    free_stream(stream);
    assert_int_equal(mem_used(), used);
}

static void a_short_capped_stream_stays_small(void **state) {
    (void)state;
    struct stream *stream = long_stream(5);
    struct trim trim = {.goal = TRIM_TO_LENGTH, .max_length = 5};
    for (uint64_t i = 6; i <= 100; i++) {
        const struct str words[] = {STR("field"), STR("a value that is thirty-two bytes")};
        stream_append(stream, (struct stream_id){i, 0}, entry_words_of(words, 2),
                      (struct node_limits){0, 100});
        assert_int_equal(stream_trim(stream, &trim, &(struct stream_id){0}), 1);
        assert_int_equal(stream->log.first_id.ms, i - 4);
        assert_in_range(stream->log.tail.size, 0, 640);
    }
    assert_false(node_has_room(&stream->log.tail, entry_words_of(NULL, 0), (struct node_limits){0, 100}));
    free_stream(stream);
}

static void trimmed_ids_can_be_used_again(void **state) {
    (void)state;
    struct stream *stream = long_stream(50000);
    assert_int_equal(stream_trim(stream, &(struct trim){.goal = TRIM_TO_LENGTH}, &(struct stream_id){0}),
                     50000);
    stream_set_last_id(stream, STREAM_ID_MIN);
    const struct str words[] = {STR("f"), STR("v")};
    for (uint64_t i = 1; i <= 1000; i++)
        stream_append(stream, (struct stream_id){0, i}, entry_words_of(words, 2), usual_nodes);
    tidy(stream, 1);
    for (uint64_t i = 1; i <= 1000; i++) assert_true(stream_delete(stream, (struct stream_id){0, i}));
    assert_int_equal(log_node_count(&stream->log), 0);
    free_stream(stream);
}

static void pending_entries_wait_in_order_of_age(void **state) {
    (void)state;
    enum { IDS = 500 };
    struct stream *stream = stream_new(usual_messages);
    struct group *group = group_add(&stream->groups, STR("g"), STREAM_ID_MIN, 0);
    struct consumer *owners[] = {NULL, group_add_consumer(group, STR("a"), 0),
                                 group_add_consumer(group, STR("b"), 0)};
    int64_t ranks[IDS] = {0}; /* Zero if not pending. */
    for (int64_t step = 1; step <= 20000; step++) {
        struct stream_id id = {random_below(IDS), 0};
        struct consumer *owner = owners[random_below(ARRAY_LEN(owners))];
        int64_t at_ms = (int64_t)random_below(5);
        if (random_below(3)) {
            group_assign(group, id, owner, at_ms, 1);
            ranks[id.ms] = (owner ? at_ms + 1 : 0) << 32 | step;
        } else {
            assert_int_equal(group_acknowledge(group, id), ranks[id.ms] != 0);
            ranks[id.ms] = 0;
        }
        if (step % 1000) continue;
        struct id_cursor cursor;
        int64_t previous = 0;
        ID_TREE_EACH (struct waiting, waiting, group_by_age(group), STREAM_ID_MIN, &cursor) {
            assert_true(ranks[waiting->id.ms] > previous);
            previous = ranks[waiting->id.ms];
        }
        assert_int_equal(group->by_age.count, group->pending.count);
        assert_int_equal(owners[1]->pending.count + owners[2]->pending.count + group->released,
                         group->pending.count);
    }
    free_stream(stream);
}

static void messages_are_forgotten_by_number_and_by_age(void **state) {
    (void)state;
    size_t used = mem_used();
    struct stream *stream = stream_new(usual_messages);
    for (int64_t second = 1; second <= 5; second++)
        for (int producer = 0; producer < 1000; producer++)
            stream_remember(stream, INT_STR(producer), INT_STR(second),
                            (struct stream_id){(uint64_t)second * 1000, 0}, second * 1000);
    assert_null(producers_find(stream->producers, STR("7"), STR("2")));
    assert_int_equal(producers_find(stream->producers, STR("7"), STR("3"))->id.ms, 3000);

    struct stream *copy = stream_copy(stream);
    tidy(copy, 12999);
    assert_int_equal(copy->producers->message_count, 3000);
    assert_true(tidy(copy, 14000) > 1);
    assert_int_equal(copy->producers->message_count, 1000);
    tidy(copy, 15000);
    assert_int_equal(copy->producers->by_name.count, 0);
    free_stream(copy);
    free_stream(stream);
    assert_int_equal(mem_used(), used);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_agree_with_an_array),
        cmocka_unit_test(large_parts_are_freed_in_slices),
        cmocka_unit_test(a_removed_consumer_is_unseen_while_it_is_purged_in_slices),
        cmocka_unit_test(a_short_capped_stream_stays_small),
        cmocka_unit_test(trimmed_ids_can_be_used_again),
        cmocka_unit_test(pending_entries_wait_in_order_of_age),
        cmocka_unit_test(messages_are_forgotten_by_number_and_by_age),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
