/* The dict, and through it the table and the pool, against an array. */
#include "store/types/dict.h"

#include "core/base/number.h"
#include "tests/unit/seeded.h"

enum { KEYS = 60000, ABSENT = -1 };

struct fixture {
    struct dict dict;
    int value_len[KEYS];
    size_t count, used_before;
};

static size_t moves;

static void count_moves(struct dict *dict, const uint32_t *refs, size_t count) {
    for (size_t i = 0; i < count; i++) assert_non_null(pool_at_if_live(&dict->pool, refs[i]));
    moves += count;
}

static int set_up(void **state) {
    struct fixture *f = *state = calloc(1, sizeof *f);
    f->used_before = mem_used();
    dict_init(&f->dict);
    for (int i = 0; i < KEYS; i++) f->value_len[i] = ABSENT;
    return 0;
}

static int set_up_compacting(void **state) {
    set_up(state);
    dict_init_compacting(&((struct fixture *)*state)->dict, count_moves);
    moves = 0;
    return 0;
}

static int tear_down(void **state) {
    struct fixture *f = *state;
    while (!dict_free_some(&f->dict)) continue;
    bool leaked = mem_used() != f->used_before;
    free(f);
    return leaked;
}

static void put(struct fixture *f, int id, int len) {
    struct str key = INT_STR(id);
    bool added;
    memset(dict_put(&f->dict, key, hash_bytes(key), (size_t)len, &added).value, id, (size_t)len);
    assert_int_equal(added, f->value_len[id] == ABSENT);
    f->count += added;
    f->value_len[id] = len;
}

static void drop(struct fixture *f, int id) {
    struct str key = INT_STR(id);
    assert_int_equal(dict_remove(&f->dict, key, hash_bytes(key)), f->value_len[id] != ABSENT);
    f->count -= f->value_len[id] != ABSENT;
    f->value_len[id] = ABSENT;
}

static void check(const struct fixture *f, int id) {
    struct str key = INT_STR(id);
    struct dict_item item = dict_find(&f->dict, key, hash_bytes(key));
    assert_int_equal(item.ref == REF_NONE ? ABSENT : (int)item.value_len, f->value_len[id]);
    for (size_t i = 0; i < item.value_len; i++)
        if (item.value[i] != (char)id) fail_msg("byte %zu of key %d was overwritten", i, id);
}

static int id_at(const struct fixture *f, uint32_t ref) {
    int64_t id;
    assert_true(parse_int64(dict_at(&f->dict, ref).key, &id));
    return (int)id;
}

static void follows_the_model_while_growing_and_shrinking(void **state) {
    struct fixture *f = *state;
    for (int phase = 0; phase < 4; phase++) {
        for (int i = 0; i < 4 * KEYS; i++) {
            int id = (int)random_below(KEYS);
            if (random_below(100) < (phase % 2 ? 1U : 90U))
                put(f, id, (int)random_below(random_below(50) ? 40 : 1500));
            else
                drop(f, id);
            check(f, (int)random_below(KEYS));
        }
        struct dict copy;
        dict_init_copy(&copy, &f->dict);
        while (!dict_free_some(&f->dict)) continue;
        f->dict = copy;
        size_t walked = 0;
        for (uint32_t ref = pool_next(&f->dict.pool, 0); ref != REF_NONE;
             ref = pool_next(&f->dict.pool, ref + 1))
            walked += f->value_len[id_at(f, ref)] != ABSENT;
        assert_int_equal(walked, f->count);
        assert_int_equal(dict_count(&f->dict), f->count);
    }
}

static void gives_its_memory_back_when_emptied(void **state) {
    struct fixture *f = *state;
    for (int id = 0; id < KEYS; id++) put(f, id, 8);
    assert_in_range(f->dict.table.bytes, 6 * KEYS, 10 * KEYS);
    for (int id = 0; id < KEYS; id++) drop(f, id);
    assert_int_equal(f->dict.table.depth, 0);
    assert_in_range(dict_bytes(&f->dict), 0, 256);
}

static void check_compact(const struct fixture *f) {
    size_t needed = 0;
    for (int id = 0; id < KEYS; id++) {
        check(f, id);
        if (f->value_len[id] != ABSENT) needed += pool_size_for(8 + (size_t)f->value_len[id]);
    }
    assert_in_range(f->dict.pool.bytes, 0, needed * 5); /* The last page of a size may be a quarter full. */
}

static void shrinks_with_its_items_whatever_their_sizes(void **state) {
    struct fixture *f = *state;
    static const int spreads[] = {1, 200, 1100};
    for (size_t i = 0; i < ARRAY_LEN(spreads); i++) {
        for (int id = 0; id < KEYS / 2; id++) put(f, id, 20 + (int)random_below((uint64_t)spreads[i]));
        moves = 0;
        for (size_t kept = KEYS / 20; kept >= KEYS / 200; kept /= 10) {
            while (f->count > kept) drop(f, (int)random_below(KEYS / 2));
            check_compact(f);
        }
        assert_in_range(moves, 1, KEYS / 2);
    }
}

static void values_that_grow_leave_no_pages_behind(void **state) {
    struct fixture *f = *state;
    for (int len = 20; len <= 200; len += 20)
        for (int id = 0; id < KEYS / 4; id++)
            if (random_below(20)) put(f, id, len);
    check_compact(f);
}

/* Pages are drained in step, so that all become sparse together. */
static void no_run_of_removals_moves_much(void **state) {
    enum { RUN = 50 };
    struct fixture *f = *state;
    for (int id = 0; id < KEYS; id++) put(f, id, 8);
    for (int offset = 0; offset < POOL_PAGE_SLOTS; offset++) {
        moves = 0;
        for (int i = 0; i < RUN; i++) drop(f, KEYS - 1 - offset - i * POOL_PAGE_SLOTS);
        assert_in_range(moves, 0, 8 * RUN + POOL_PAGE_SLOTS / 2);
    }
}

static void scan_returns_what_stays_exactly_once(void **state) {
    enum { STAYING = 3000 };
    struct fixture *f = *state;
    uint8_t seen[STAYING] = {0};
    uint32_t refs[TABLE_CHUNK_MAX];
    for (int id = 0; id < STAYING; id++) put(f, id, 0);
    uint64_t cursor = 0;
    int calls = 0;
    do {
        size_t count = table_scan(&f->dict.table, &cursor, 1 + random_below(200), refs, &f->dict.owner);
        assert_true(cursor < 1ULL << TABLE_CURSOR_BITS);
        for (size_t i = 0; i < count; i++)
            if (id_at(f, refs[i]) < STAYING) seen[id_at(f, refs[i])]++;
        if (++calls % 7) continue;
        for (int id = STAYING; id < KEYS / 3; id++) calls % 2 ? put(f, id, 0) : drop(f, id);
    } while (cursor);
    assert_true(calls > 14);
    for (int id = 0; id < STAYING; id++) assert_int_equal(seen[id], 1);
}

static void random_picks_are_fair(void **state) {
    enum { ITEMS = 1900, DRAWS_EACH = 200 }; /* Enough for segments of two depths. */
    struct fixture *f = *state;
    int drawn[ITEMS] = {0};
    for (int id = 0; id < ITEMS; id++) put(f, id, 0);
    for (int i = 0; i < ITEMS * DRAWS_EACH; i++) drawn[id_at(f, table_random(&f->dict.table))]++;
    long squares = 0;
    for (int id = 0; id < ITEMS; id++) squares += (long)(drawn[id] - DRAWS_EACH) * (drawn[id] - DRAWS_EACH);
    assert_in_range(squares / DRAWS_EACH, ITEMS - 370, ITEMS + 370); /* Chi-squared, six deviations. */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(follows_the_model_while_growing_and_shrinking, set_up, tear_down),
        cmocka_unit_test_setup_teardown(gives_its_memory_back_when_emptied, set_up, tear_down),
        cmocka_unit_test_setup_teardown(scan_returns_what_stays_exactly_once, set_up, tear_down),
        cmocka_unit_test_setup_teardown(follows_the_model_while_growing_and_shrinking, set_up_compacting,
                                        tear_down),
        cmocka_unit_test_setup_teardown(scan_returns_what_stays_exactly_once, set_up_compacting, tear_down),
        cmocka_unit_test_setup_teardown(shrinks_with_its_items_whatever_their_sizes, set_up_compacting,
                                        tear_down),
        cmocka_unit_test_setup_teardown(values_that_grow_leave_no_pages_behind, set_up_compacting, tear_down),
        cmocka_unit_test_setup_teardown(no_run_of_removals_moves_much, set_up_compacting, tear_down),
        cmocka_unit_test_setup_teardown(random_picks_are_fair, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
