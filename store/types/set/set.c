#include "store/types/set/set.h"

#include "core/base/hash.h"
#include "core/config/setting.h"
#include "store/types/set/forms.h"

SETTING(set_max_intset_entries, .name = "set-max-intset-entries", .type = SETTING_INT, .max = INT64_MAX,
        .initial = "512", .flags = SETTING_LIVE,
        .doc = "The most members that a set of integers keeps as a sorted array.");
SETTING(set_max_listpack_entries, .name = "set-max-listpack-entries", .type = SETTING_INT, .max = INT64_MAX,
        .initial = "128", .flags = SETTING_LIVE, .doc = "The most members that a set keeps packed.");
SETTING(set_max_listpack_value, .name = "set-max-listpack-value", .type = SETTING_INT, .max = INT64_MAX,
        .initial = "64", .flags = SETTING_LIVE,
        .doc = "The longest member, in bytes, of a set that reports itself as a listpack.");

enum {
    PREFETCH_BYTES = 16 * CACHE_LINE,
    SHORT_MEMBER_MAX =
        16, /* On average. Such members fill few size classes, so even a small dict is compact. */
};

static size_t most_ints(void) {
    return MIN((size_t)setting_set_max_intset_entries.number, INT_SET_COUNT_MAX);
}
static size_t most_packed(void) { return (size_t)setting_set_max_listpack_entries.number; }

struct set *set_new(enum set_encoding encoding) {
    if (encoding == SET_INTSET) return (struct set *)int_set_new();
    if (encoding == SET_LISTPACK) return (struct set *)packed_new();
    struct large_set *large = mem_alloc(sizeof *large);
    large->form = FORM_LARGE;
    dict_init_compacting(&large->dict, NULL);
    return (struct set *)large;
}

struct set *set_new_large(size_t count) {
    struct set *set = set_new(SET_HASHTABLE);
    table_reserve(&as_dict(set)->table, count);
    return set;
}

bool set_must_be_large(size_t count) {
    return count > MAX(MAX(most_ints(), most_packed()), (size_t)PACKED_TABLE_COUNT_MAX);
}

static struct set *copy_as_large(const struct set *set) {
    struct set *copy = set_new(SET_HASHTABLE);
    struct set_iter iter;
    set_iter_start(&iter, set);
    struct packed_item items[SET_BATCH];
    for (size_t count; (count = set_iter_read(&iter, items, SET_BATCH));)
        set_add_batch(&copy, items, count, true);
    return copy;
}

struct set *set_of_distinct(const struct packed_item *items, size_t count, bool may_be_ints) {
    bool ascending = true;
    for (size_t i = 0; may_be_ints && i < count; i++) {
        may_be_ints = !items[i].ptr;
        ascending &= !i || items[i - 1].number < items[i].number;
    }
    if (may_be_ints) return ascending && count <= most_ints() ? (struct set *)int_set_of(items, count) : NULL;
    size_t longest = (size_t)setting_set_max_listpack_value.number;
    return count <= most_packed() && packed_can_hold(items, count, longest)
               ? (struct set *)packed_of(items, count)
               : NULL;
}

struct set *set_copy(const struct set *set) {
    if (form_of(set) == FORM_INT_SET) return (struct set *)int_set_copy(as_ints(set));
    if (is_packed_table(set)) return (struct set *)packed_table_copy(as_table(set));
    if (form_of(set) == FORM_PACKED) return (struct set *)packed_copy(as_packed(set));
    struct set *copy = set_new(SET_HASHTABLE);
    dict_init_copy(as_dict(copy), as_dict(set));
    return copy;
}

size_t set_bytes(const struct set *set) {
    if (is_packed_table(set)) return packed_table_bytes(as_table(set));
    return mem_size(set) + (set_dict(set) ? dict_bytes(set_dict(set)) : 0);
}

bool set_free_some(struct set *set) {
    if (set_dict(set) && !dict_free_some(as_dict(set))) return false;
    if (is_packed_table(set))
        packed_table_free(as_table(set));
    else
        mem_free(set);
    return true;
}

void set_free(struct set *set) {
    while (!set_free_some(set)) continue;
}

size_t set_count(const struct set *set) {
    if (!set) return 0;
    if (form_of(set) == FORM_INT_SET) return as_ints(set)->count;
    if (is_packed_table(set)) return as_table(set)->count;
    return form_of(set) == FORM_PACKED ? as_packed(set)->count : dict_count(as_dict(set));
}

enum set_encoding set_encoding(const struct set *set) {
    if (!set || form_of(set) == FORM_INT_SET) return SET_INTSET;
    return !is_packed(set) || as_packed(set)->flags & PACKED_CALLED_TABLE ? SET_HASHTABLE : SET_LISTPACK;
}

const struct dict *set_dict(const struct set *set) {
    return set && form_of(set) == FORM_LARGE ? as_dict(set) : NULL;
}

void set_prefetch_small(const struct set *set) {
    if (form_of(set) == FORM_PACKED) packed_prefetch(as_packed(set), PREFETCH_BYTES);
    if (form_of(set) != FORM_INT_SET) return;
    /* Spread over the array, which is where a binary search will look. */
    size_t size = int_set_used(as_ints(set)), step = MAX(size * CACHE_LINE / PREFETCH_BYTES, CACHE_LINE);
    for (size_t offset = step; offset < size; offset += step) PREFETCH((const char *)set + offset);
    PREFETCH((const char *)set + size - 1);
}

/* Changes of form */

static NOINLINE void ints_to_packed(struct set **set) {
    struct packed *packed = packed_new();
    struct set_iter iter;
    set_iter_start(&iter, *set);
    struct packed_item items[SET_BATCH];
    for (size_t count; (count = set_iter_read(&iter, items, SET_BATCH));)
        packed = packed_append(packed, items, count);
    replace(set, (struct set *)packed);
}

/* Leaves the set in a form that can take this member, which it cannot take as an integer. */
static void make_room(struct set **set, struct str member) {
    size_t count = set_count(*set) + 1;
    if (form_of(*set) == FORM_INT_SET) {
        if (packed_has_room(NULL, count, count * sizeof(int64_t)))
            ints_to_packed(set);
        else
            replace(set, copy_as_large(*set));
    }
    if (form_of(*set) == FORM_PACKED) {
        struct packed *p = as_packed(*set);
        size_t bytes = p->size + member.len;
        if (count > most_packed() || member.len > (size_t)setting_set_max_listpack_value.number)
            p->flags |= PACKED_CALLED_TABLE;
        if (packed_has_room(p, 1, member.len) &&
            (!(p->flags & PACKED_CALLED_TABLE) || fits_one_bucket(count, bytes)))
            return;
        if (count > most_packed() && bytes <= count * SHORT_MEMBER_MAX)
            replace(set, copy_as_large(*set));
        else
            *set = (struct set *)packed_table_from(p, 1);
    }
    if (form_of(*set) == FORM_PACKED_TABLE &&
        !packed_table_admits(as_table(*set), hash_bytes(member), member.len))
        replace(set, copy_as_large(*set));
}

void set_expect(struct set **set, const struct str *members, size_t count) {
    if (!*set) *set = set_new(packed_item_of(members[0]).ptr ? SET_LISTPACK : SET_INTSET);
    if (form_of(*set) == FORM_INT_SET && count > most_ints()) replace(set, copy_as_large(*set));
    if (form_of(*set) != FORM_PACKED || count <= most_packed()) return;
    if (count < PACKED_TABLE_COUNT_MAX && members[0].len > SHORT_MEMBER_MAX)
        as_packed(*set)->flags |= PACKED_CALLED_TABLE;
    else
        replace(set, copy_as_large(*set));
}

void set_prefer_ints(struct set **set) {
    if (set_encoding(*set) == SET_INTSET || set_count(*set) > most_ints()) return;
    struct set *ints = NULL;
    struct set_iter iter;
    set_iter_start(&iter, *set);
    for (struct packed_item item; set_iter_read(&iter, &item, 1);) {
        if (packed_canonical(item).ptr) {
            mem_free(ints);
            return;
        }
        set_add_batch(&ints, &item, 1, true);
    }
    set_free(*set);
    *set = ints;
}

/* One member */

static inline size_t bucket_of(const struct set *set, struct packed_item item) {
    return form_of(set) == FORM_PACKED_TABLE ? packed_table_home(as_table(set), hash_bytes(PACKED_STR(item)))
                                             : 0;
}

static inline bool small_find(const struct set *set, struct packed_item item, struct place *place) {
    *place = (struct place){bucket_of(set, item)};
    if (form_of(set) != FORM_INT_SET) return packed_find(get_packed(set, place->bucket), &place->at, item, 1);
    size_t index = 0;
    bool found = !item.ptr && int_set_find(as_ints(set), item.number, &index);
    place->at.index = (uint32_t)index;
    return found;
}

static bool large_add(struct set *set, struct str member, uint64_t hash) {
    bool added;
    dict_put(as_dict(set), member, hash, 0, &added);
    return added;
}

/* The set is small at first, but may not be afterwards. */
static bool small_add(struct set **set, struct packed_item given, bool is_new) {
    struct packed_item item = packed_canonical(given);
    if (!*set) *set = set_new(item.ptr ? SET_LISTPACK : SET_INTSET);
    bool stays_ints = form_of(*set) == FORM_INT_SET && !item.ptr;
    struct place place = {0};
    if ((stays_ints || !is_new) && small_find(*set, item, &place)) return false;
    if (stays_ints) {
        *set = (struct set *)int_set_insert(as_ints(*set), place.at.index, item.number);
        if (as_ints(*set)->count > most_ints()) replace(set, copy_as_large(*set));
        return true;
    }
    struct str text = PACKED_STR(given);
    make_room(set, text);
    if (form_of(*set) == FORM_LARGE) return large_add(*set, text, hash_bytes(text));
    if (form_of(*set) == FORM_PACKED) {
        *set = (struct set *)packed_append(as_packed(*set), &item, 1);
        return true;
    }
    size_t bucket = bucket_of(*set, item);
    packed_table_put(as_table(*set), bucket, packed_append(get_packed(*set, bucket), &item, 1));
    fit(set);
    return true;
}

static bool small_remove(struct set **set, struct packed_item item) {
    struct place place;
    if (!*set || !small_find(*set, packed_canonical(item), &place)) return false;
    small_delete(set, place);
    fit(set);
    return true;
}

bool set_contains(const struct set *set, struct str member) {
    if (set_dict(set)) return dict_find(as_dict(set), member, hash_bytes(member)).ref != REF_NONE;
    struct place place;
    return set && small_find(set, packed_item_of(member), &place);
}

bool set_add(struct set **set, struct str member) {
    return set_dict(*set) ? large_add(*set, member, hash_bytes(member))
                          : small_add(set, packed_raw(member), false);
}

bool set_remove(struct set **set, struct str member) {
    return set_dict(*set) ? dict_remove(as_dict(*set), member, hash_bytes(member))
                          : small_remove(set, packed_raw(member));
}

/* Batches */

struct probes {
    struct str members[SET_BATCH];
    uint64_t hashes[SET_BATCH];
    char digits[SET_BATCH][INT64_TEXT_MAX];
};

static void hash_probes(struct probes *probes, const struct dict *dict, const struct packed_item *items,
                        size_t count) {
    for (size_t i = 0; i < count; i++) {
        probes->members[i] = packed_str_in(probes->digits[i], items[i]);
        probes->hashes[i] = hash_bytes(probes->members[i]);
        table_prefetch(&dict->table, probes->hashes[i]);
    }
}

static void start_probes(struct probes *probes, const struct dict *dict, const struct packed_item *items,
                         size_t count) {
    hash_probes(probes, dict, items, count);
    for (size_t i = 0; count > 1 && i < count; i++) dict_prefetch_item(dict, probes->hashes[i]);
}

/* Another integer set's members come in ascending order, so each search can go on from the last. */
static uint32_t contains_ints(const struct int_set *ints, const struct packed_item *items, size_t count) {
    enum { STEPS_MAX = 4 };
    uint32_t found = 0;
    int64_t previous = INT64_MAX;
    for (size_t i = 0, at = 0; i < count; i++) {
        struct packed_item item = packed_canonical(items[i]);
        if (item.ptr) continue;
        bool near = item.number > previous && at + STEPS_MAX < ints->count &&
                    item.number <= int_set_at(ints, at + STEPS_MAX);
        if (near) {
            size_t from = at;
            for (size_t step = 0; step < STEPS_MAX; step++) at += int_set_at(ints, from + step) < item.number;
        }
        found |= (uint32_t)(near ? int_set_at(ints, at) == item.number : int_set_find(ints, item.number, &at))
                 << i;
        previous = item.number;
    }
    return found;
}

uint32_t set_contains_batch(const struct set *set, const struct packed_item *items, size_t count) {
    uint32_t found = 0;
    if (set && form_of(set) == FORM_INT_SET && count > 1) return contains_ints(as_ints(set), items, count);
    if (!set_dict(set)) {
        struct place place;
        for (size_t i = 0; set && i < count; i++)
            found |= (uint32_t)small_find(set, packed_canonical(items[i]), &place) << i;
        return found;
    }
    struct probes probes;
    hash_probes(&probes, as_dict(set), items, count);
    return dict_contains_batch(as_dict(set), probes.members, probes.hashes, count);
}

size_t set_add_batch(struct set **set, const struct packed_item *items, size_t count, bool all_new) {
    size_t added = 0;
    for (; count && !set_dict(*set); count--) added += small_add(set, *items++, all_new);
    if (!count) return added;
    struct probes probes;
    if (all_new) {
        hash_probes(&probes, as_dict(*set), items, count);
        for (size_t i = 0; i < count; i++) dict_add(as_dict(*set), probes.members[i], probes.hashes[i], 0);
        return added + count;
    }
    start_probes(&probes, as_dict(*set), items, count);
    for (size_t i = 0; i < count; i++) added += large_add(*set, probes.members[i], probes.hashes[i]);
    return added;
}

void set_add_all(struct set **set, const struct set *more) {
    if (more && set_encoding(more) == SET_INTSET && set_encoding(*set) == SET_INTSET) {
        replace(set, (struct set *)(*set ? int_set_union(as_ints(*set), as_ints(more))
                                         : int_set_copy(as_ints(more))));
        if (set_count(*set) > most_ints()) replace(set, copy_as_large(*set));
        return;
    }
    bool all_new = !set_count(*set);
    struct set_iter iter;
    set_iter_start(&iter, more);
    struct packed_item items[SET_BATCH];
    for (size_t count; (count = set_iter_read(&iter, items, SET_BATCH));)
        set_add_batch(set, items, count, all_new);
}

size_t set_remove_batch(struct set **set, const struct packed_item *items, size_t count) {
    size_t removed = 0;
    if (!set_dict(*set)) {
        for (size_t i = 0; i < count; i++) removed += small_remove(set, items[i]);
        return removed;
    }
    struct probes probes;
    start_probes(&probes, as_dict(*set), items, count);
    for (size_t i = 0; i < count; i++)
        removed += dict_remove(as_dict(*set), probes.members[i], probes.hashes[i]);
    return removed;
}

/* Iteration */

size_t set_iter_read(struct set_iter *iter, struct packed_item *items, size_t most) {
    const struct set *set = iter->set;
    struct packed_pos at = iter->at;
    size_t count = 0;
    if (set_dict(set)) {
        const struct dict *dict = as_dict(set);
        for (uint32_t ref; count < most && (ref = pool_next(&dict->pool, at.index)) != REF_NONE;) {
            items[count++] = packed_raw(dict_at(dict, ref).key);
            at.index = ref + 1;
        }
    } else if (is_packed_table(set)) {
        count = packed_table_read(as_table(set), &at, items, most);
    } else if (set) {
        most = MIN(most, set_count(set) - at.index);
        if (form_of(set) == FORM_PACKED)
            while (count < most) items[count++] = packed_next(as_packed(set), &at);
        else
            while (count < most) items[count++] = packed_int(int_set_at(as_ints(set), at.index++));
    }
    iter->at = at;
    return count;
}

bool set_iter_next(struct set_iter *iter, struct str *member) {
    struct packed_item item;
    if (!set_iter_read(iter, &item, 1)) return false;
    *member = packed_str_in(iter->digits, item);
    return true;
}
