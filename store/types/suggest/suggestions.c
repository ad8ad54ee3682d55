#include "store/types/suggest/suggestions.h"

#include "core/base/hash.h"
#include "core/memory/memory.h"

static void follow_records(struct dict *records, const uint32_t *refs, size_t count) {
    struct trie *trie = &CONTAINER_OF(records, struct suggestions, records)->trie;
    for (size_t i = 0; i < count; i++) trie_follow(trie, dict_at(records, refs[i]).key, refs[i]);
}

struct suggestions *suggestions_new(void) {
    struct suggestions *all = mem_zalloc(sizeof *all);
    dict_init_compacting(&all->records, follow_records);
    return all;
}

struct suggestions *suggestions_copy(const struct suggestions *all) {
    struct suggestions *copy = suggestions_new();
    const struct pool *pool = &all->records.pool;
    for (uint32_t ref = pool_next(pool, 0); ref != REF_NONE; ref = pool_next(pool, ref + 1))
        suggestions_put(copy, suggestion_of_record(dict_at(&all->records, ref)));
    return copy;
}

bool suggestions_free_some(struct suggestions *all) {
    if (!trie_free_some(&all->trie) || !dict_free_some(&all->records)) return false;
    mem_free(all);
    return true;
}

size_t suggestions_bytes(const struct suggestions *all) {
    return sizeof *all + dict_bytes(&all->records) + all->trie.bytes;
}

bool suggestion_text_is_valid(struct str text) {
    return text.len <= SUGGESTION_LEN_MAX && !memchr(text.ptr, 0, text.len) && utf8_is_valid(text);
}

struct suggestion suggestion_of_record(struct dict_item record) {
    struct suggestion suggestion = {record.key,
                                    {record.value + sizeof(float), record.value_len - sizeof(float)}};
    memcpy(&suggestion.score, record.value, sizeof(float));
    return suggestion;
}

bool suggestions_find(const struct suggestions *all, struct str text, struct suggestion *found) {
    struct dict_item record = dict_find(&all->records, text, hash_bytes(text));
    if (record.ref != REF_NONE) *found = suggestion_of_record(record);
    return record.ref != REF_NONE;
}

void suggestions_put(struct suggestions *all, struct suggestion suggestion) {
    uint64_t hash = hash_bytes(suggestion.text);
    struct dict_item old = dict_find(&all->records, suggestion.text, hash);
    bool exists = old.ref != REF_NONE, added;
    size_t value_len =
        exists && !suggestion.payload.len ? old.value_len : sizeof(float) + suggestion.payload.len;
    struct dict_item record = dict_put(&all->records, suggestion.text, hash, value_len, &added);
    memcpy(record.value, &suggestion.score, sizeof(float));
    copy_bytes(record.value + sizeof(float), suggestion.payload.ptr, suggestion.payload.len);
    if (exists && record.ref != old.ref) trie_remove(&all->trie, suggestion.text);
    trie_put(&all->trie, &all->records, record.ref, suggestion.score);
}

bool suggestions_remove(struct suggestions *all, struct str text) {
    if (!dict_remove(&all->records, text, hash_bytes(text))) return false;
    trie_remove(&all->trie, text);
    return true;
}
