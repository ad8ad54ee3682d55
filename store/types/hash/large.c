#include "store/types/hash/large.h"

enum { FORM_LARGE = FORM_PACKED + 1 };

static void follow_deadlines(struct dict *dict, const uint32_t *refs, size_t count) {
    struct due_index *due = &CONTAINER_OF(dict, struct large_hash, dict)->due;
    if (due_index_earliest(due) == DEADLINE_NONE) return;
    for (size_t i = 0; i < count; i++)
        due_index_note(due, refs[i], large_hash_decode(dict_at(dict, refs[i])).deadline_ms);
}

struct large_hash *large_hash_new(void) {
    struct large_hash *large = mem_alloc(sizeof *large);
    *large = (struct large_hash){.form = FORM_LARGE};
    dict_init_compacting(&large->dict, follow_deadlines);
    return large;
}

bool large_hash_free_some(struct large_hash *large) {
    if (!due_index_free_some(&large->due) || !dict_free_some(&large->dict)) return false;
    mem_free(large);
    return true;
}

static void write_prefix(struct large_hash *large, struct dict_item item, int64_t deadline_ms) {
    uint64_t prefix = (deadline_ms == DEADLINE_NONE ? 0 : (uint64_t)deadline_ms << 8) | DEADLINE_MARK;
    memcpy(item.value, &prefix, DEADLINE_PREFIX);
    due_index_note(&large->due, item.ref, deadline_ms);
}

bool large_hash_set(struct large_hash *large, struct str name, uint64_t name_hash, struct str value,
                    int64_t deadline_ms) {
    size_t prefix =
        deadline_ms != DEADLINE_NONE || begins_with_mark(value.ptr, value.len) ? DEADLINE_PREFIX : 0;
    bool added;
    struct dict_item item = dict_put(&large->dict, name, name_hash, prefix + value.len, &added);
    if (prefix) write_prefix(large, item, deadline_ms);
    copy_bytes(item.value + prefix, value.ptr, value.len);
    return added;
}

bool large_hash_update_deadline(struct large_hash *large, uint32_t ref, int64_t deadline_ms) {
    struct dict_item item = dict_at(&large->dict, ref);
    if (!begins_with_mark(item.value, item.value_len)) return deadline_ms == DEADLINE_NONE;
    observer_warn(large->dict.observer, ref);
    write_prefix(large, item, deadline_ms);
    return true;
}

bool large_hash_has_expired_field(struct large_hash *large, int64_t now_ms) {
    while (due_index_earliest(&large->due) < now_ms) {
        uint32_t first = due_index_take(&large->due);
        int64_t earliest_ms = DEADLINE_NONE;
        for (uint32_t ref = first; ref - first < DUE_RUN; ref++) {
            if (!pool_at_if_live(&large->dict.pool, ref)) continue;
            int64_t deadline_ms = large_hash_decode(dict_at(&large->dict, ref)).deadline_ms;
            earliest_ms = MIN(earliest_ms, deadline_ms);
        }
        due_index_note(&large->due, first, earliest_ms);
        if (earliest_ms < now_ms) return true;
    }
    return false;
}

size_t large_hash_expire(struct large_hash *large, int64_t now_ms, size_t effort,
                         void (*removing)(void *context, struct str name), void *context) {
    struct dict *dict = &large->dict;
    size_t count_before = dict_count(dict);
    for (size_t seen = 0; seen < effort && due_index_earliest(&large->due) < now_ms; seen += DUE_RUN) {
        uint32_t first = due_index_take(&large->due);
        int64_t earliest_left = DEADLINE_NONE;
        uint32_t refs[DUE_RUN];
        size_t due = 0;
        for (uint32_t i = 0; i < DUE_RUN; i++) {
            if (!pool_at_if_live(&dict->pool, first + i)) continue;
            struct dict_item item = dict_at(dict, first + i);
            int64_t deadline_ms = large_hash_decode(item).deadline_ms;
            if (deadline_ms >= now_ms) {
                earliest_left = MIN(earliest_left, deadline_ms);
                continue;
            }
            removing(context, item.key);
            refs[due++] = item.ref;
        }
        due_index_note(&large->due, first, earliest_left);
        dict_remove_refs(dict, refs, due);
    }
    return count_before - dict_count(dict);
}
