#include "store/commands/sort/pattern.h"

#include "store/keyspace/db.h"
#include "store/types/hash/hash.h"

enum { NAMES_ON_STACK = 4096 };

struct pattern pattern_of(struct str text) {
    /* Redis looks for the markers only as far as a NUL. */
    const char *end = text.ptr + text.len, *stop = text.ptr + strnlen(text.ptr, text.len);
    if (stop == text.ptr + 1 && text.ptr[0] == '#') return (struct pattern){PATTERN_ELEMENT};
    const char *star = memchr(text.ptr, '*', (size_t)(stop - text.ptr));
    if (!star) return (struct pattern){PATTERN_NOTHING};

    struct str before = {text.ptr, (size_t)(star - text.ptr)};
    const char *after = star + 1, *arrow = memmem(after, (size_t)(stop - after), "->", 2);
    if (!arrow || arrow + 2 == stop)
        return (struct pattern){PATTERN_STRING, before, {after, (size_t)(end - after)}};
    return (struct pattern){
        PATTERN_FIELD, before, {after, (size_t)(arrow - after)}, {arrow + 2, (size_t)(end - arrow - 2)}};
}

static struct str field_of(struct call *c, const struct hash *hash, struct str field) {
    char digits[INT64_TEXT_MAX];
    struct str value;
    if (!hash_get(hash, field, c->expiry_ms, digits, &value)) return (struct str){0};
    if (value.ptr == digits) value.ptr = memcpy(call_scratch(c, value.len), digits, value.len);
    return value;
}

static struct str value_in(struct call *c, const struct entry *entry, const struct pattern *pattern) {
    if (!entry || entry->kind != (pattern->kind == PATTERN_FIELD ? KIND_HASH : KIND_STRING))
        return (struct str){0};
    return pattern->kind == PATTERN_FIELD ? field_of(c, entry_value(entry), pattern->field)
                                          : entry_string(entry);
}

static char *put(char *at, struct str text) {
    copy_bytes(at, text.ptr, text.len);
    return at + text.len;
}

static size_t name_len(const struct pattern *pattern, struct str element) {
    return pattern->before.len + element.len + pattern->after.len;
}

static void look_up_in(char *space, struct call *c, const struct pattern *pattern, struct str *texts,
                       size_t count) {
    ASSERT(count > 0 && count <= PATTERN_BATCH);
    struct key keys[PATTERN_BATCH];
    for (size_t i = 0; i < count; i++) {
        keys[i].name = (struct str){space, name_len(pattern, texts[i])};
        space = put(put(put(space, pattern->before), texts[i]), pattern->after);
    }
    for (size_t i = 0; i < count; i++) keys[i] = call_key_named(c, c->db_index, keys[i].name);
    struct entry *entries[PATTERN_BATCH];
    db_find_many(keys, count, entries);
    for (size_t i = 0; i < count; i++) texts[i] = value_in(c, entries[i], pattern);
}

void pattern_look_up(struct call *c, const struct pattern *pattern, struct str *texts, size_t count) {
    if (pattern->kind == PATTERN_NOTHING) memset(texts, 0, count * sizeof *texts);
    if (!pattern_reads_keys(*pattern)) return;
    char names[NAMES_ON_STACK];
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += name_len(pattern, texts[i]);
    if (total <= sizeof names) {
        look_up_in(names, c, pattern, texts, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        char *name = mem_alloc(name_len(pattern, texts[i]));
        look_up_in(name, c, pattern, &texts[i], 1);
        mem_free(name);
    }
}
