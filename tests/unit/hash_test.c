#include "tests/unit/seeded.h"

#include "core/config/setting.h"
#include "store/types/hash/large.h"

enum { FIELDS_MAX = 5000, VALUE_MAX = 1200, PAIRS_MAX = 40 };

/* A field's name is its number, with a letter before it if that is odd. */
struct model {
    struct hash *hash;
    size_t size, longest_value;
    int64_t now_ms;
    struct model_field {
        bool exists;
        int64_t deadline_ms;
        size_t len;
        char name[1 + INT64_TEXT_MAX], value[VALUE_MAX];
    } fields[FIELDS_MAX];
};

static struct str name_of(struct model *m, size_t id) {
    char *name = m->fields[id].name;
    name[0] = 'f';
    return (struct str){name, id % 2 + format_uint64(name + id % 2, id)};
}

static struct model_field *field_named(struct model *m, struct str name) {
    size_t letters = name.ptr[0] == 'f';
    int64_t id;
    assert_true(parse_int64((struct str){name.ptr + letters, name.len - letters}, &id));
    return &m->fields[id];
}

static struct str value_of(const struct model_field *f) { return (struct str){f->value, f->len}; }

static struct str new_value(const struct model *m, struct model_field *f) {
    f->exists = true;
    f->len = random_below(random_below(8) ? 12 : m->longest_value + 1);
    memset(f->value, random_below(4) ? 'a' + (int)random_below(26) : DEADLINE_MARK, f->len);
    if (!random_below(4)) f->len = format_int64(f->value, (int64_t)random_u64() >> random_below(64));
    return value_of(f);
}

static int64_t new_deadline(const struct model *m) {
    if (!random_below(20)) return HASH_DEADLINE_MAX_MS;
    return random_below(3) ? m->now_ms + (int64_t)random_below(100) : DEADLINE_NONE;
}

static void check(struct model *m, const struct hash *hash) {
    size_t count = 0, visited = 0;
    for (size_t id = 0; id < m->size; id++) {
        const struct model_field *f = &m->fields[id];
        char digits[INT64_TEXT_MAX];
        struct str value;
        assert_int_equal(hash_get(hash, name_of(m, id), m->now_ms, digits, &value),
                         f->exists && f->deadline_ms >= m->now_ms);
        assert_true(!f->exists || hash_next_deadline(hash) <= f->deadline_ms);
        count += f->exists;
    }
    struct packed_pos at = packed_begin();
    int64_t previous_ms = 0;
    for (struct hash_field field; hash_read(hash, &at, &field, 1); visited++) {
        const struct model_field *f = field_named(m, PACKED_STR(field.name));
        assert_true(f->exists && str_equal(PACKED_STR(field.value), value_of(f)));
        assert_int_equal(field.deadline_ms, f->deadline_ms);
        assert_true(hash_dict(hash) || field.deadline_ms >= previous_ms);
        previous_ms = field.deadline_ms;
    }
    assert_int_equal(visited, count);
    assert_int_equal(hash_count(hash), count);
}

static void change_one(struct model *m, bool with_deadlines) {
    size_t id = random_below(m->size);
    struct model_field *f = &m->fields[id];
    struct hash_slot slot;
    hash_find(m->hash, name_of(m, id), &slot);
    assert_int_equal(slot.found, f->exists);
    if (!f->exists) f->deadline_ms = DEADLINE_NONE;
    assert_int_equal(slot.deadline_ms, f->deadline_ms);

    uint64_t choice = random_below(4);
    if (choice == 0 && f->exists) {
        hash_remove(&m->hash, &slot);
        f->exists = false;
    } else if (choice == 1 && f->exists && with_deadlines) {
        hash_set_deadline(&m->hash, &slot, f->deadline_ms = new_deadline(m));
    } else if (choice == 2) {
        hash_set_value(&m->hash, &slot, new_value(m, f));
    } else {
        f->deadline_ms = with_deadlines ? new_deadline(m) : DEADLINE_NONE;
        hash_set(&m->hash, &slot, new_value(m, f), f->deadline_ms);
    }
}

static void set_many(struct model *m) {
    struct str pairs[2 * PAIRS_MAX];
    size_t count = 1 + random_below(random_below(2) ? 4 : PAIRS_MAX), added = 0;
    for (size_t i = 0; i < count; i++) {
        pairs[2 * i] = name_of(m, random_below(m->size));
        struct model_field *f = field_named(m, pairs[2 * i]);
        added += !f->exists;
        pairs[2 * i + 1] = new_value(m, f);
        f->deadline_ms = DEADLINE_NONE;
    }
    assert_int_equal(hash_set_pairs(&m->hash, pairs, count), added);
}

static void note_expired(void *context, struct str name) {
    struct model *m = context;
    struct model_field *f = field_named(m, name);
    assert_true(f->exists && f->deadline_ms < m->now_ms);
    f->exists = false;
}

static void expire_in_slices(struct model *m) {
    enum { EFFORT = 2 * DUE_RUN };
    while (hash_next_deadline(m->hash) < m->now_ms)
        assert_true(hash_expire(&m->hash, m->now_ms, EFFORT, note_expired, m) <= EFFORT);
    for (size_t id = 0; id < m->size; id++)
        assert_true(!m->fields[id].exists || m->fields[id].deadline_ms >= m->now_ms);
}

static void ask_without_removing(struct model *m) {
    bool expected = false;
    for (size_t id = 0; id < m->size; id++)
        expected |= m->fields[id].exists && m->fields[id].deadline_ms < m->now_ms;
    assert_int_equal(hash_has_expired_field(m->hash, m->now_ms), expected);
    assert_int_equal(hash_next_deadline(m->hash) < m->now_ms, expected);
}

static void free_hash(struct hash *hash) {
    while (!hash_free_some(hash)) continue;
}

static void random_writes_match_the_model(void **state) {
    (void)state;
    static const size_t sizes[] = {3, 30, 100, 700, FIELDS_MAX};
    static struct model m;
    size_t used_before = mem_used();
    for (int episode = 0; episode < 200; episode++) {
        for (size_t id = 0; id < FIELDS_MAX; id++) m.fields[id].exists = false;
        m.hash = NULL;
        m.size = sizes[random_below(ARRAY_LEN(sizes))];
        m.longest_value = random_below(2) ? 64 : VALUE_MAX;
        m.now_ms = 1900000000000;
        for (uint64_t phase = 0, first_timed = random_below(4); phase < 5; phase++) {
            if (random_below(2)) set_many(&m);
            for (size_t step = 0; step < m.size; step++) change_one(&m, phase >= first_timed);
            m.now_ms += (int64_t)random_below(60);
            if (random_below(2)) ask_without_removing(&m);
            check(&m, m.hash);
            if (random_below(2)) expire_in_slices(&m);
        }
        struct hash *copy = hash_copy(m.hash);
        assert_string_equal(hash_encoding(copy), hash_encoding(m.hash));
        free_hash(m.hash);
        check(&m, copy);
        free_hash(copy);
    }
    assert_int_equal(mem_used(), used_before);
}

/* As on a replica, where the primary's HDEL removes the field and nothing sweeps. */
static void a_removed_field_does_not_count_as_expired(void **state) {
    (void)state;
    struct hash *hash = NULL;
    struct hash_slot slot;
    for (int64_t at_ms = 1; at_ms <= 5000; at_ms++) {
        struct str name = INT_STR(at_ms);
        hash_find(hash, name, &slot);
        hash_set(&hash, &slot, name, at_ms);
    }
    assert_true(hash_has_expired_field(hash, 2));
    hash_find(hash, STR("1"), &slot);
    hash_remove(&hash, &slot);
    assert_false(hash_has_expired_field(hash, 2));
    assert_int_equal(hash_next_deadline(hash), 2);
    free_hash(hash);
}

static void limits_beyond_the_packed_form_are_safe(void **state) {
    (void)state;
    struct setting *longest = setting_find(STR("hash-max-listpack-value"));
    int64_t usual = longest->number;
    longest->number = INT64_MAX;
    char *zeros = mem_zalloc(PACKED_SIZE_MAX);
    /* Some of these fit until the field needs room for a deadline. */
    for (size_t len = PACKED_SIZE_MAX - 40; len <= PACKED_SIZE_MAX; len++) {
        struct hash *hash = NULL;
        struct hash_slot slot;
        hash_set_pairs(&hash, (struct str[]){STR("f"), {zeros, len}}, 1);
        hash_find(hash, STR("f"), &slot);
        hash_set_deadline(&hash, &slot, 5000);
        hash_find(hash, STR("f"), &slot);
        assert_true(slot.found && slot.value.len == len && slot.deadline_ms == 5000);
        free_hash(hash);
    }
    mem_free(zeros);
    longest->number = usual;
}

static void one_long_value_does_not_cost_a_dict(void **state) {
    (void)state;
    static const char text[500];
    struct hash *hash = NULL;
    hash_set_pairs(&hash, (struct str[]){STR("id"), STR("7"), STR("body"), {text, sizeof text}}, 2);
    assert_string_equal(hash_encoding(hash), "hashtable");
    assert_null(hash_dict(hash));
    free_hash(hash);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_writes_match_the_model),
        cmocka_unit_test(a_removed_field_does_not_count_as_expired),
        cmocka_unit_test(limits_beyond_the_packed_form_are_safe),
        cmocka_unit_test(one_long_value_does_not_cost_a_dict),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
