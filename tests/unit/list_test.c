#include "store/types/list/list.h"

#include "core/config/setting.h"
#include "core/memory/memory.h"
#include "tests/unit/seeded.h"

extern struct setting setting_list_max_listpack_size;

enum { MODEL_MAX = 30000, TEXTS = 300, LONGEST = 20000 };

static struct str texts[TEXTS];
static uint16_t model[MODEL_MAX + 1]; /* Indexes into texts. */
static size_t model_len;

/* Distinct, and longer the later they come. */
static void make_texts(void) {
    static char digits[TEXTS][INT64_TEXT_MAX], letters[LONGEST];
    memset(letters, 'x', sizeof letters);
    for (size_t i = 0; i < TEXTS; i++) {
        size_t len = i < 280 ? i / 2 : i < 295 ? 300 + (i - 280) * 550 : LONGEST - i;
        texts[i] =
            i % 2 && i < 280 ? int_str_in(digits[i], (int64_t)(i * i * i)) : (struct str){letters, len};
    }
}

static void model_splice(size_t at, size_t removed, size_t added, uint16_t text) {
    memmove(model + at + added, model + at + removed, (model_len - at - removed) * sizeof *model);
    if (added) model[at] = text;
    model_len += added - removed;
}

static size_t model_remove(enum list_end from, uint16_t text, size_t most) {
    size_t removed = 0;
    for (size_t kept = 0; kept < model_len && removed < most;) {
        size_t at = from == LIST_HEAD ? kept : model_len - 1 - kept;
        bool match = model[at] == text;
        if (match) model_splice(at, 1, 0, 0);
        removed += match;
        kept += !match;
    }
    return removed;
}

static void free_all(struct list *list) {
    while (list && !list_free_some(list)) continue;
}

static void check_contents(const struct list *list) {
    assert_true(is_packed(list) || node_tree_is_sound(&((const struct large_list *)list)->middle));
    if (model_len == 0) return;
    struct list_cursor cursor = list_from(list, LIST_HEAD);
    for (size_t i = 0; i < model_len; i++)
        assert_true(str_equal(PACKED_STR(list_next(&cursor)), texts[model[i]]));
    for (size_t i = model_len; i-- > 0;)
        assert_true(str_equal(PACKED_STR(list_prev(&cursor)), texts[model[i]]));
}

static void check_find(const struct list *list, enum list_end from, uint16_t text) {
    struct list_cursor cursor = list_from(list, from);
    size_t reach = random_below(model_len + 2), index;
    for (size_t i = 0; i < MIN(reach, model_len); i++) {
        size_t at = from == LIST_HEAD ? i : model_len - 1 - i;
        if (model[at] != text) continue;
        assert_true(list_find(&cursor, from, texts[text], reach, &index));
        assert_int_equal(index, at);
    }
    assert_false(list_find(&cursor, from, texts[text], reach, &index));
}

static void drop(struct list **list, enum list_end end, size_t count) {
    free_all(list_drop(list, end, count));
    model_splice(end == LIST_HEAD ? 0 : model_len - count, count, 0, 0);
}

static void change(struct list **list, size_t kinds, bool growing) {
    uint16_t text = (uint16_t)random_below(kinds);
    enum list_end end = (enum list_end)random_below(2);
    size_t at = random_below(model_len), dice = random_below(2000);
    if (model_len == 0 || (model_len < MODEL_MAX && dice < (growing ? 1300 : 300))) {
        list_push(list, end, &texts[text], 1);
        model_splice(end == LIST_HEAD ? 0 : model_len, 0, 1, text);
    } else if (dice < 1500) {
        drop(list, end, 1);
    } else if (dice < 1700 && model_len < MODEL_MAX) {
        at = random_below(model_len + 1);
        list_insert(list, at, texts[text]);
        model_splice(at, 0, 1, text);
    } else if (dice < 1900) {
        list_set(list, at, texts[text]);
        model[at] = text;
    } else if (dice < 1990) {
        struct list_cursor cursor = list_before(*list, at);
        assert_true(str_equal(PACKED_STR(list_next(&cursor)), texts[model[at]]));
    } else if (dice < 1993) {
        check_find(*list, end, text);
    } else if (dice < 1998) {
        size_t most = growing || random_below(2) ? random_below(20) : SIZE_MAX;
        assert_int_equal(list_remove(list, end, texts[text], most), model_remove(end, text, most));
    } else {
        drop(list, end, growing ? at / 32 : at + 1);
    }
}

static void it_matches_an_array(void **state) {
    (void)state;
    make_texts();
    size_t used_before = mem_used();
    for (size_t round = 0; round < 20; round++) {
        setting_list_max_listpack_size.number = (int64_t[]){-2, 1, 4, 40, -5}[round % 5];
        size_t kinds = (size_t[]){4, 40, 280, TEXTS}[round % 4];
        struct list *list = list_new();
        model_len = 0;
        for (int step = 0; step < 30000; step++) {
            change(&list, kinds, step < 20000);
            assert_int_equal(list_len(list), model_len);
            if (step % 2000 && (model_len > 100 || step % 8)) continue;
            check_contents(list);
            struct list *copy = list_copy(list);
            check_contents(copy);
            free_all(copy);
        }
        free_all(list);
    }
    assert_int_equal(mem_used(), used_before);
}

static struct list *numbers_below(int64_t count) {
    setting_list_max_listpack_size.number = -2;
    struct list *list = NULL;
    for (int64_t i = 0; i < count; i++) list_push(&list, LIST_TAIL, (struct str[]){INT_STR(i)}, 1);
    return list;
}

static void a_long_drop_leaves_the_freeing_for_later(void **state) {
    (void)state;
    size_t used_before = mem_used();
    struct list *list = numbers_below(1000000);
    size_t used = mem_used() - used_before;
    assert_true(used < 4500000);
    struct list *dropped = list_drop(&list, LIST_HEAD, 999990);
    assert_true(is_packed(list));
    assert_int_equal(packed_get((struct packed *)list, packed_begin()).number, 999990);
    assert_false(list_free_some(dropped));
    assert_true(mem_used() - used_before > used / 3); /* A slice is about half of the 2,000 nodes. */
    free_all(dropped);
    free_all(list);
}

static void memory_comes_back_when_the_middle_thins_out(void **state) {
    (void)state;
    size_t used_before = mem_used();
    struct list *list = numbers_below(100000);
    for (size_t i = 0; i < 100000; i++)
        if (i % 100) list_set(&list, i, STR("gone"));
    assert_int_equal(list_remove(&list, LIST_HEAD, STR("gone"), SIZE_MAX), 99000);
    assert_true(mem_used() - used_before < 7000);
    free_all(list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_matches_an_array),
        cmocka_unit_test(a_long_drop_leaves_the_freeing_for_later),
        cmocka_unit_test(memory_comes_back_when_the_middle_thins_out),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
