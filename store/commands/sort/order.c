#include "store/commands/sort/order.h"

#include <locale.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base/real.h"
#include "core/config/setting.h"

/* A key holds this many bytes of text, then how many are left, plus one so that zero means missing. */
enum { KEY_TEXT_LEN = 7, KEY_CONTINUES = KEY_TEXT_LEN + 2, RADIX_DEPTH_MAX = 16 * KEY_TEXT_LEN };

struct text_order {
    const struct str *elements, *texts;
    struct keyed *spare;
    bool descending;
};

static inline struct str text_of(const struct keyed *keyed, const struct text_order *order) {
    return order->texts[(const struct str *)keyed->item - order->elements];
}

static uint64_t key_of_text(struct str text, size_t depth) {
    if (!text.ptr) return 0;
    size_t left = text.len - depth;
    if (left > KEY_TEXT_LEN)
        return (key_of_head((struct str){text.ptr + depth, 8}) & ~0xffULL) | KEY_CONTINUES;
    uint64_t key = left + 1;
    for (size_t i = 0; i < left; i++) key |= (uint64_t)(uint8_t)text.ptr[depth + i] << (56 - 8 * i);
    return key;
}

static int compare_texts(const void *first, const void *second, void *context) {
    const struct keyed *a = first, *b = second;
    const struct text_order *order = context;
    int result = order->descending ? str_compare(text_of(b, order), text_of(a, order))
                                   : str_compare(text_of(a, order), text_of(b, order));
    return result ? result : (a->item > b->item) - (a->item < b->item);
}

static size_t end_of_run(const struct keyed *rows, size_t start, size_t count) {
    size_t end = start + 1;
    while (end < count && rows[end].key == rows[start].key) end++;
    return end;
}

/* The texts agree in their first `depth` bytes. */
static void sort_texts(struct keyed *rows, size_t count, size_t wanted, size_t depth,
                       struct text_order *order) {
    if (count < 2) return;
    if (depth >= RADIX_DEPTH_MAX) {
        qsort_r(rows, count, sizeof *rows, compare_texts, order);
        return;
    }
    uint64_t flip = order->descending ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++) rows[i].key = key_of_text(text_of(&rows[i], order), depth) ^ flip;
    radix_sort(rows, count, wanted, order->spare);
    for (size_t start = 0, end; start < MIN(wanted, count); start = end) {
        end = end_of_run(rows, start, count);
        if ((uint8_t)(rows[start].key ^ flip) == KEY_CONTINUES)
            sort_texts(rows + start, end - start, wanted - start, depth + KEY_TEXT_LEN, order);
    }
}

void order_by_bytes(struct ordering ordering) {
    struct text_order order = {ordering.elements, ordering.weights, ordering.spare, ordering.descending};
    sort_texts(ordering.rows, ordering.count, ordering.wanted, 0, &order);
}

bool order_by_number(struct ordering ordering) {
    struct keyed *rows = ordering.rows;
    for (size_t i = 0; i < ordering.count; i++) {
        struct str text = ordering.weights[i];
        double weight = 0;
        if (text.ptr && !parse_double(text, &weight)) return false;
        rows[i].key = ordering.descending ? ~key_of_double(weight) : key_of_double(weight);
    }
    struct text_order ties = {ordering.elements, ordering.elements, ordering.spare, ordering.descending};
    radix_sort(rows, ordering.count, ordering.wanted, ties.spare);
    for (size_t start = 0, end; start < MIN(ordering.wanted, ordering.count); start = end) {
        end = end_of_run(rows, start, ordering.count);
        sort_texts(rows + start, end - start, ordering.wanted - start, 0, &ties);
    }
    return true;
}

static bool load_collation(struct buf *why);
SETTING(locale_collate, .name = "locale-collate", .type = SETTING_TEXT, .initial = "", .flags = SETTING_LIVE,
        .apply = load_collation,
        .doc = "The locale by which SORT ALPHA orders text. Empty takes it from the environment.");

static locale_t collation; /* NULL where the order is that of the bytes. */

static bool load_collation(struct buf *why) {
    locale_t loaded = newlocale(LC_COLLATE_MASK, setting_locale_collate.text.ptr, NULL);
    if (!loaded) {
        if (why) buf_printf(why, "Invalid locale name");
        return false;
    }
    if (collation) freelocale(collation);
    char probe[4];
    collation = loaded;
    if (strxfrm_l(probe, "aB", sizeof probe, loaded) == 2 && strcmp(probe, "aB") == 0) {
        freelocale(loaded);
        collation = NULL;
    }
    return true;
}

static void load_first_collation(void) { load_collation(NULL); }

struct str collation_key(struct str text, struct arena *arena) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_first_collation);
    text.len = strnlen(text.ptr, text.len);
    if (!collation) return text;
    char *terminated = memcpy(arena_alloc(arena, text.len + 1), text.ptr, text.len);
    terminated[text.len] = '\0';
    size_t len = strxfrm_l(NULL, terminated, 0, collation);
    char *key = arena_alloc(arena, len + 1);
    strxfrm_l(key, terminated, len + 1, collation);
    return (struct str){key, len};
}
