/* Against a list that is searched from end to end. */
#include "tests/unit/seeded.h"

#include <math.h>

#include "core/base/number.h"
#include "core/memory/memory.h"
#include "store/types/suggest/suggestions.h"

enum { LETTERS_MAX = 6, ITEMS_MAX = 400, ROUNDS = 6000 };

/* Each folds to the letter at the even index of its pair. Some share their first bytes. */
static const char *const letters[] = {"a", "A", "b", "B", "é", "É", "è", "È", "中", "中", "丫", "丫"};

struct word {
    size_t count, len;
    unsigned folded[LETTERS_MAX];
    char bytes[4 * LETTERS_MAX];
};

static struct item {
    struct word word;
    float score;
    size_t payload_len;
} items[ITEMS_MAX];
static size_t item_count;
static const char payload[64] = "payload";

static struct str text_of(const struct word *word) { return (struct str){word->bytes, word->len}; }

static struct word any_word(size_t count) {
    struct word word = {count};
    for (size_t i = 0; i < count; i++) {
        size_t letter = random_below(random_below(2) ? 4 : ARRAY_LEN(letters));
        word.folded[i] = (unsigned)letter / 2;
        word.len = (size_t)(stpcpy(word.bytes + word.len, letters[letter]) - word.bytes);
    }
    return word;
}

static struct item *find(struct str text) {
    for (size_t i = 0; i < item_count; i++)
        if (str_equal(text_of(&items[i].word), text)) return &items[i];
    return NULL;
}

/* The fewest edits that turn the prefix into some beginning of the word. */
static size_t edits_between(const struct word *prefix, const struct word *word) {
    size_t table[LETTERS_MAX + 1][LETTERS_MAX + 1], least = SIZE_MAX;
    for (size_t j = 0; j <= word->count; j++) {
        for (size_t i = 0; i <= prefix->count; i++)
            table[i][j] = !i || !j ? i + j
                                   : MIN(table[i - 1][j - 1] + (prefix->folded[i - 1] != word->folded[j - 1]),
                                         MIN(table[i - 1][j], table[i][j - 1]) + 1);
        least = MIN(least, table[prefix->count][j]);
    }
    return least;
}

/* NaN if it does not match. */
static float rank_of(const struct item *item, const struct word *prefix, bool fuzzy) {
    size_t edits = edits_between(prefix, &item->word);
    double excess = fabs((double)item->word.count - (double)prefix->count);
    if (edits > fuzzy) return NAN;
    if (!edits && excess == 0) return 0x1p31F;
    return (float)((float)(item->score * exp(-2.0 * (double)edits)) / sqrt(1 + excess));
}

static int descending(const void *a, const void *b) {
    return (*(const float *)a < *(const float *)b) - (*(const float *)a > *(const float *)b);
}

static void check_completion(const struct suggestions *all) {
    struct word prefix = any_word(random_below(LETTERS_MAX));
    bool fuzzy = random_below(2);
    float ranks[ITEMS_MAX];
    size_t matches = 0, most = 1 + random_below(random_below(2) ? 6 : ITEMS_MAX);
    for (size_t i = 0; i < item_count; i++)
        matches += !isnan(ranks[matches] = rank_of(&items[i], &prefix, fuzzy));
    qsort(ranks, matches, sizeof *ranks, descending);

    struct suggestion found[ITEMS_MAX];
    struct arena arena = {0};
    bool seen[ITEMS_MAX] = {0};
    assert_int_equal(suggestions_complete(all, text_of(&prefix), fuzzy, found, most, &arena),
                     MIN(most, matches));
    for (size_t i = 0; i < MIN(most, matches); i++) {
        const struct item *item = find(found[i].text);
        assert_true(item && !seen[item - items]);
        seen[item - items] = true;
        assert_true(found[i].score == ranks[i] && ranks[i] == rank_of(item, &prefix, fuzzy));
        assert_true(str_equal(found[i].payload, (struct str){payload, item->payload_len}));
    }
    arena_free(&arena);
}

static void change(struct suggestions *all, bool grows) {
    bool is_old = item_count && (!grows || item_count == ITEMS_MAX || !random_below(4));
    struct word word =
        is_old ? items[random_below(item_count)].word : any_word(1 + random_below(LETTERS_MAX));
    struct item *item = find(text_of(&word));
    if (random_below(10) < (grows ? 1 : 8)) {
        assert_int_equal(suggestions_remove(all, text_of(&word)), item != NULL);
        if (item) *item = items[--item_count];
        return;
    }
    if (!item) *(item = &items[item_count++]) = (struct item){word};
    size_t payload_len = random_below(2) * random_below(sizeof payload);
    item->score = (float)random_below(random_below(2) ? 5 : 1000) - 2;
    if (payload_len) item->payload_len = payload_len;
    suggestions_put(all, (struct suggestion){text_of(&word), {payload, payload_len}, item->score});
}

static void free_all(struct suggestions *all) {
    while (!suggestions_free_some(all)) continue;
}

static void completions_are_the_best_matches(void **state) {
    (void)state;
    size_t used = mem_used();
    struct suggestions *all = suggestions_new();
    for (int round = 0; round < ROUNDS; round++) {
        change(all, round % 1500 < 800);
        assert_int_equal(suggestions_count(all), item_count);
        check_completion(all);
        if (round % 700) continue;
        struct suggestions *copy = suggestions_copy(all);
        free_all(all);
        all = copy;
    }
    free_all(all);
    assert_int_equal(mem_used(), used);
}

static void the_longest_texts_fit_even_when_folding_triples_them(void **state) {
    (void)state;
    char text[SUGGESTION_LEN_MAX];
    for (size_t i = 0; i < sizeof text; i += 2) copy_bytes(text + i, "\xce\x90", 2);
    struct suggestions *all = suggestions_new();
    for (size_t len = 2; len <= sizeof text; len += 2)
        suggestions_put(all, (struct suggestion){{text, len}, .score = 1});
    struct suggestion found[2];
    struct arena arena = {0};
    assert_int_equal(suggestions_complete(all, (struct str){text, sizeof text}, true, found, 2, &arena), 1);
    assert_int_equal(found->text.len, sizeof text);
    arena_free(&arena);
    free_all(all);
}

static void a_large_dictionary_is_freed_in_pieces(void **state) {
    (void)state;
    size_t used = mem_used(), slices = 1;
    struct suggestions *all = suggestions_new();
    for (int64_t i = 0; i < 50000; i++) suggestions_put(all, (struct suggestion){INT_STR(i), .score = 1});
    assert_in_range(suggestions_bytes(all), (mem_used() - used) * 9 / 10, mem_used() - used);
    while (!suggestions_free_some(all)) slices++;
    assert_true(slices > 15);
    assert_int_equal(mem_used(), used);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(completions_are_the_best_matches),
        cmocka_unit_test(the_longest_texts_fit_even_when_folding_triples_them),
        cmocka_unit_test(a_large_dictionary_is_freed_in_pieces),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
