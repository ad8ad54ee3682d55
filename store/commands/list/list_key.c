#include "store/commands/list/list_key.h"

static const char *encoding(const void *value) { return is_packed(value) ? "listpack" : "quicklist"; }
static void *copy(const void *value) { return list_copy(value); }
static bool free_some(void *value) { return list_free_some(value); }
static size_t bytes_of(const void *value, size_t samples) { return list_bytes(value, samples); }

VALUE_TYPE(KIND_LIST, .name = "list", .encoding = encoding, .copy = copy, .free_some = free_some,
           .bytes = bytes_of, .is_one_block = is_packed);

void list_key_changed(struct list_key *found, const char *event) {
    if (found->entry)
        entry_set_value(found->entry, found->list);
    else
        found->entry = db_set_value(&found->key, KIND_LIST, found->list, DEADLINE_NONE);
    effect_changed(&found->key, EVENT_LIST, event);
    if (list_len(found->list)) return;
    db_delete(&found->key);
    effect_changed(&found->key, EVENT_GENERIC, "del");
}

void list_key_drop(struct list_key *found, enum list_end end, size_t count) {
    struct list *dropped = list_drop(&found->list, end, count);
    if (dropped) db_discard(&found->key, KIND_LIST, dropped);
}

static ALWAYS_INLINE void reply_steps(struct call *c, struct list_cursor cursor, enum list_end from,
                                      size_t count) {
    struct output *out = c->out;
    char digits[INT64_TEXT_MAX];
    for (; count && !out->overflowed; count--) {
        struct packed_item item = list_step(&cursor, from);
        if (UNLIKELY(cursor.blob))
            output_bulk_blob(out, cursor.blob, blob_str(cursor.blob));
        else
            output_bulk(out, packed_str_in(digits, item));
    }
}

void reply_elements(struct call *c, struct list_cursor cursor, enum list_end from, size_t count) {
    if (from == LIST_HEAD)
        reply_steps(c, cursor, LIST_HEAD, count);
    else
        reply_steps(c, cursor, LIST_TAIL, count);
}

bool prefetch_head(struct lookahead *ahead) {
    return list_prefetch_end(ahead->value, LIST_HEAD, ahead->round);
}
bool prefetch_tail(struct lookahead *ahead) {
    return list_prefetch_end(ahead->value, LIST_TAIL, ahead->round);
}
