/* Reading and removing members that were drawn at random. */
#include <stdlib.h>

#include "store/types/set/forms.h"

enum { REBUILT_COUNT_MAX = 64 }; /* One bit of a word for each. */

static struct place place_of(const struct set *set, uint32_t position) {
    struct place place = {.at.index = position};
    if (form_of(set) == FORM_PACKED_TABLE)
        place.bucket = packed_table_seek(as_table(set), position, &place.at);
    if (is_packed(set)) place.at = packed_seek(as_packed(set), position);
    return place;
}

struct packed_item set_at(const struct set *set, uint32_t pick) {
    if (form_of(set) == FORM_INT_SET) return packed_int(int_set_at(as_ints(set), pick));
    if (form_of(set) == FORM_LARGE) return packed_raw(dict_at(as_dict(set), pick).key);
    struct place place = place_of(set, pick);
    return packed_get(get_packed(set, place.bucket), place.at);
}

static int descending(const void *a, const void *b) {
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first < second) - (first > second);
}

/* One copy of what stays beats closing each gap (bench/run commands: SPOP of most). */
static void keep_unpicked(struct set **set, const uint32_t *picks, size_t count) {
    const struct packed *old = as_packed(*set);
    uint64_t picked = 0;
    for (size_t i = 0; i < count; i++) picked |= 1ULL << picks[i];
    struct packed_item items[REBUILT_COUNT_MAX];
    size_t kept = 0;
    for (struct packed_pos at = packed_begin(); !packed_at_end(old, at); picked >>= 1) {
        items[kept] = packed_next(old, &at);
        kept += !(picked & 1);
    }
    struct packed *rest = packed_of(items, kept);
    rest->flags = old->flags;
    replace(set, (struct set *)rest);
}

void set_remove_picks(struct set **set, uint32_t *picks, size_t count) {
    ASSERT(*set);
    if (set_dict(*set)) {
        dict_remove_refs(as_dict(*set), picks, count);
        return;
    }
    if (count > 2 && is_packed(*set) && set_count(*set) <= REBUILT_COUNT_MAX)
        return keep_unpicked(set, picks, count);
    if (count > 1) qsort(picks, count, sizeof *picks, descending);
    for (size_t i = 0; i < count; i++) small_delete(set, place_of(*set, picks[i]));
    fit(set);
}
