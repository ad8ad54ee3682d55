#include "store/commands/set/open.h"

#include "store/commands/shared/names_ahead.h"

void save_set(struct open_set *s) {
    if (s->entry)
        entry_set_value(s->entry, s->set);
    else
        s->entry = db_set_value(&s->key, KIND_SET, s->set, DEADLINE_NONE);
}

void commit_set(struct open_set *s, const char *event) {
    save_set(s);
    effect_changed(&s->key, EVENT_SET, event);
    if (set_count(s->set)) return;
    db_delete(&s->key);
    effect_changed(&s->key, EVENT_GENERIC, "del");
}

void reply_each_member(struct call *c, const struct set *set) {
    struct set_iter iter;
    set_iter_start(&iter, set);
    struct packed_item items[SET_BATCH];
    for (size_t count = SET_BATCH; count == SET_BATCH && !reply_overflowed(c);) {
        count = set_iter_read(&iter, items, SET_BATCH);
        for (size_t i = 0; i < count; i++) reply_item(c, items[i]);
    }
}

void reply_members(struct call *c, const struct set *set) {
    reply_expect_dict(c, set_dict(set), set_count(set));
    reply_set(c, set_count(set));
    reply_each_member(c, set);
}

bool prefetch_set(struct lookahead *ahead) {
    set_prefetch_small(ahead->value);
    return false;
}

bool prefetch_members(struct lookahead *ahead) {
    if (is_packed_table(ahead->value)) return packed_table_look_ahead(ahead, 2);
    const struct dict *dict = set_dict(ahead->value);
    return dict ? dict_look_ahead(ahead, dict, 2, 1) : prefetch_set(ahead);
}

static const char *encoding_of(const void *set) {
    static const char *const names[] = {
        [SET_INTSET] = "intset", [SET_LISTPACK] = "listpack", [SET_HASHTABLE] = "hashtable"};
    return names[set_encoding(set)];
}

static void *copy_of(const void *set) { return set_copy(set); }
static bool free_some_of(void *set) { return set_free_some(set); }
static size_t bytes_of(const void *value, size_t samples) {
    (void)samples;
    return set_bytes(value);
}

VALUE_TYPE(KIND_SET, .name = "set", .encoding = encoding_of, .copy = copy_of, .free_some = free_some_of,
           .bytes = bytes_of, .is_one_block = is_packed);
