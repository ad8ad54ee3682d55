#include "store/search/index/numbers.h"

#include "core/base/radix_sort.h"
#include "store/search/index/postings.h"

enum { CHANGED_SHARE = 32, WORTH_AN_ORDER = 256 };

static void drop_order(struct numbers *numbers) {
    VEC_FREE(&numbers->order);
    VEC_FREE(&numbers->changed);
}

void numbers_set(struct numbers *numbers, doc_id doc, double value) {
    double old = numbers_get(numbers, doc);
    if (old == value || (isnan(old) && isnan(value))) return;
    while (numbers->values.count <= doc) *VEC_PUSH(&numbers->values) = NAN;
    numbers->values.items[doc] = value;
    if (numbers->changed.count > numbers->order.count / CHANGED_SHARE) drop_order(numbers);
    if (numbers->order.items) *VEC_PUSH(&numbers->changed) = doc;
}

static void put_in_order(struct numbers *numbers) {
    const double *values = numbers->values.items;
    struct keyed *keyed = mem_realloc_buffer(NULL, 2 * numbers->values.count * sizeof *keyed);
    size_t count = 0;
    VEC_EACH (value, &numbers->values)
        if (!isnan(*value)) keyed[count++] = (struct keyed){key_of_double((float)*value), value};
    radix_sort(keyed, count, count, keyed + count);
    numbers->order.items = mem_alloc((count + 1) * sizeof(struct sorted_number));
    numbers->order.count = numbers->order.capacity = count;
    for (size_t i = 0; i < count; i++) {
        const double *value = keyed[i].item;
        numbers->order.items[i] = (struct sorted_number){(float)*value, (doc_id)(value - values)};
    }
    mem_free_buffer(keyed);
}

static size_t seek(const struct numbers *numbers, size_t at, float least) {
#define NUMBER_AT(i) numbers->order.items[i].rounded
    return GALLOP(at, numbers->order.count, least, NUMBER_AT);
#undef NUMBER_AT
}

static ALWAYS_INLINE bool is_between(const struct numbers *numbers, uint32_t doc, double min, double max) {
    double value = numbers_get(numbers, doc);
    return (value >= min) & (value <= max);
}

/* The order only proposes documents, since it is rounded and may be out of date. */
static bool mark_by_order(struct numbers *numbers, double min, double max, const struct docset *within,
                          struct docset *found) {
    if (!numbers->order.items) put_in_order(numbers);
    size_t first = seek(numbers, 0, (float)min), end = numbers->order.count;
    if ((float)max < INFINITY) end = seek(numbers, first, nextafterf((float)max, INFINITY));
    if (2 * (end - first + numbers->changed.count) > within->count) return false;
    for (size_t i = first; i < end; i++) {
        doc_id doc = numbers->order.items[i].doc;
        docset_add_if(found, doc, (int)is_between(numbers, doc, min, max) & docset_has(within, doc));
    }
    VEC_EACH (doc, &numbers->changed)
        docset_add_if(found, *doc, is_between(numbers, *doc, min, max) && docset_has(within, *doc));
    return true;
}

void numbers_mark(struct numbers *numbers, double min, double max, const struct docset *within,
                  struct docset *found) {
    if (!numbers->values.count) return;
    if (within->count >= WORTH_AN_ORDER && mark_by_order(numbers, min, max, within, found)) return;
    DOCSET_EACH (walk, within) docset_add_if(found, walk.doc, is_between(numbers, walk.doc, min, max));
}

void numbers_free(struct numbers *numbers) {
    drop_order(numbers);
    VEC_FREE(&numbers->values);
}

size_t numbers_bytes(const struct numbers *numbers) {
    return numbers->values.capacity * sizeof(double) +
           numbers->order.capacity * sizeof(struct sorted_number) +
           numbers->changed.capacity * sizeof(doc_id);
}
