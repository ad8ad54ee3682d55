/* The packed form holds name and value in turn. Once deadlines are expected each field has a third item,
 * its deadline or zero, and the fields are ordered by it with those that have none last, as in Redis.
 * A packed table has no deadlines: it gives way to the large form at the first. */
#include "store/types/hash/hash.h"

#include "core/base/hash.h"
#include "core/config/setting.h"
#include "store/types/hash/large.h"
#include "store/types/packed_table.h"

SETTING(hash_max_listpack_entries, .name = "hash-max-listpack-entries", .alias = "hash-max-ziplist-entries",
        .type = SETTING_INT, .max = INT64_MAX, .initial = "512", .flags = SETTING_LIVE,
        .doc = "The most fields that a hash keeps packed.");
SETTING(hash_max_listpack_value, .name = "hash-max-listpack-value", .alias = "hash-max-ziplist-value",
        .type = SETTING_BYTES, .max = INT64_MAX, .initial = "64", .flags = SETTING_LIVE,
        .doc = "The longest name or value, in bytes, in a hash that reports itself as a listpack.");

enum {
    WITH_DEADLINES = PACKED_CALLED_TABLE << 1,
    BATCH = 16,
    PREFETCH_BYTES = 16 * CACHE_LINE,
    VALUE_ON_STACK_MAX = 256,
};

static inline bool is_large(const struct hash *hash) {
    return hash && !is_packed(hash) && !is_packed_table(hash);
}
static inline struct packed_table *as_table(const struct hash *hash) { return (struct packed_table *)hash; }
static inline struct large_hash *as_large(const struct hash *hash) { return (struct large_hash *)hash; }
static inline struct packed *as_packed(const struct hash *hash) { return (struct packed *)hash; }
static inline size_t stride_of(const struct packed *p) { return p->flags & WITH_DEADLINES ? 3 : 2; }

static size_t most_packed(void) { return (size_t)setting_hash_max_listpack_entries.number; }
static size_t longest_packed(void) { return (size_t)setting_hash_max_listpack_value.number; }

static struct packed_item deadline_item(int64_t at_ms) {
    return packed_int(at_ms == DEADLINE_NONE ? 0 : at_ms);
}

static inline struct hash_field next_field(const struct packed *p, struct packed_pos *at) {
    struct hash_field field;
    field.name = packed_next(p, at);
    field.value = packed_next(p, at);
    int64_t stored = p->flags & WITH_DEADLINES ? packed_next(p, at).number : 0;
    field.deadline_ms = stored ? stored : DEADLINE_NONE;
    return field;
}

size_t hash_count(const struct hash *hash) {
    if (is_large(hash)) return dict_count(&as_large(hash)->dict);
    if (is_packed_table(hash)) return as_table(hash)->count;
    if (!hash) return 0;
    const struct packed *p = as_packed(hash);
    return p->flags & WITH_DEADLINES ? p->count / 3U : p->count / 2U;
}

const char *hash_encoding(const struct hash *hash) {
    if (!is_packed(hash) || as_packed(hash)->flags & PACKED_CALLED_TABLE) return "hashtable";
    return as_packed(hash)->flags & WITH_DEADLINES ? "listpackex" : "listpack";
}

const struct dict *hash_dict(const struct hash *hash) {
    return is_large(hash) ? &as_large(hash)->dict : NULL;
}

void hash_prefetch_small(const struct hash *hash) {
    if (is_packed(hash)) packed_prefetch(as_packed(hash), PREFETCH_BYTES);
}

/* Reading */

void hash_find(const struct hash *hash, struct str name, struct hash_slot *slot) {
    *slot = (struct hash_slot){.name = name, .deadline_ms = DEADLINE_NONE};
    struct hash_field field;
    if (is_large(hash)) {
        slot->name_hash = hash_bytes(name);
        struct dict_item item = dict_find(&as_large(hash)->dict, name, slot->name_hash);
        if (item.ref == REF_NONE) return;
        slot->at.index = item.ref;
        field = large_hash_decode(item);
    } else {
        const struct packed *p = as_packed(hash);
        if (is_packed_table(hash))
            p = packed_table_bucket_for(as_table(hash), slot->name_hash = hash_bytes(name));
        if (!p || !packed_find(p, &slot->at, packed_item_of(name), stride_of(p))) return;
        struct packed_pos at = slot->at;
        field = next_field(p, &at);
    }
    slot->found = true;
    slot->value = field.value;
    slot->deadline_ms = field.deadline_ms;
}

bool hash_get(const struct hash *hash, struct str field, int64_t now_ms, char digits[INT64_TEXT_MAX],
              struct str *value) {
    struct hash_slot slot;
    hash_find(hash, field, &slot);
    if (!slot.found || slot.deadline_ms < now_ms) return false;
    *value = packed_str_in(digits, slot.value);
    return true;
}

struct hash_field hash_at(const struct hash *hash, uint32_t pick) {
    if (is_large(hash)) return large_hash_decode(dict_at(&as_large(hash)->dict, pick));
    const struct packed *p = as_packed(hash);
    struct packed_pos at;
    if (is_packed_table(hash))
        p = packed_table_bucket(as_table(hash), packed_table_seek(as_table(hash), pick, &at));
    else
        at = packed_seek(p, pick * stride_of(p));
    return next_field(p, &at);
}

size_t hash_read(const struct hash *hash, struct packed_pos *at, struct hash_field *fields, size_t most) {
    struct packed_pos next = *at;
    size_t count = 0;
    if (is_large(hash)) {
        const struct dict *dict = &as_large(hash)->dict;
        for (uint32_t ref; count < most && (ref = pool_next(&dict->pool, next.index)) != REF_NONE;) {
            fields[count++] = large_hash_decode(dict_at(dict, ref));
            next.index = ref + 1;
        }
    } else if (is_packed_table(hash)) {
        for (struct packed_item pair[2]; count < most && packed_table_read(as_table(hash), &next, pair, 2);)
            fields[count++] = (struct hash_field){pair[0], pair[1], DEADLINE_NONE};
    } else if (hash) {
        const struct packed *p = as_packed(hash);
        while (count < most && !packed_at_end(p, next)) fields[count++] = next_field(p, &next);
    }
    *at = next;
    return count;
}

/* Changes of form */

static struct hash *copy_as_large(const struct hash *hash) {
    struct large_hash *large = large_hash_new();
    struct packed_pos at = packed_begin();
    struct hash_field fields[BATCH];
    for (size_t count; (count = hash_read(hash, &at, fields, BATCH));) {
        uint64_t hashes[BATCH];
        for (size_t i = 0; i < count; i++) {
            hashes[i] = hash_bytes(PACKED_STR(fields[i].name));
            table_prefetch(&large->dict.table, hashes[i]);
        }
        for (size_t i = 0; i < count; i++)
            large_hash_set(large, PACKED_STR(fields[i].name), hashes[i], PACKED_STR(fields[i].value),
                           fields[i].deadline_ms);
    }
    return (struct hash *)large;
}

static NOINLINE void enlarge(struct hash **hash) {
    struct hash *large = copy_as_large(*hash);
    hash_free_some(*hash);
    *hash = large;
}

struct hash *hash_copy(const struct hash *hash) {
    if (is_packed_table(hash)) return (struct hash *)packed_table_copy(as_table(hash));
    if (!is_large(hash)) return (struct hash *)packed_copy(as_packed(hash));
    if (hash_next_deadline(hash) != DEADLINE_NONE) return copy_as_large(hash);
    struct large_hash *copy = large_hash_new();
    dict_init_copy(&copy->dict, &as_large(hash)->dict);
    return (struct hash *)copy;
}

size_t hash_bytes_used(const struct hash *hash) {
    if (is_packed_table(hash)) return packed_table_bytes(as_table(hash));
    return mem_size(hash) + (is_large(hash) ? dict_bytes(&as_large(hash)->dict) : 0);
}

bool hash_free_some(struct hash *hash) {
    if (is_large(hash)) return large_hash_free_some(as_large(hash));
    if (is_packed_table(hash))
        packed_table_free(as_table(hash));
    else
        mem_free(hash);
    return true;
}

/* Takes a packed hash to the next form. */
static NOINLINE void outgrow_packed(struct hash **hash) {
    struct packed *p = as_packed(*hash);
    if (p->flags & WITH_DEADLINES || hash_count(*hash) >= PACKED_TABLE_COUNT_MAX)
        enlarge(hash);
    else
        *hash = (struct hash *)packed_table_from(p, 2);
}

void hash_expect(struct hash **hash, size_t count) {
    if (LIKELY(count <= most_packed()) || is_large(*hash)) return;
    if (!*hash) *hash = (struct hash *)packed_new();
    if (count >= PACKED_TABLE_COUNT_MAX)
        enlarge(hash);
    else if (is_packed(*hash))
        as_packed(*hash)->flags |= PACKED_CALLED_TABLE;
}

static bool takes_deadlines(const struct hash *hash) {
    return is_large(hash) || (hash && is_packed(hash) && as_packed(hash)->flags & WITH_DEADLINES);
}

void hash_expect_deadlines(struct hash **hash) {
    if (takes_deadlines(*hash)) return;
    if (!*hash) *hash = (struct hash *)packed_new();
    struct packed *pairs = as_packed(*hash);
    if (is_packed_table(*hash) || !packed_has_room(pairs, pairs->count / 2U, 0)) {
        enlarge(hash);
        return;
    }
    struct packed *triples = packed_new();
    triples->flags = pairs->flags | WITH_DEADLINES;
    for (struct packed_pos at = packed_begin(); !packed_at_end(pairs, at);) {
        struct packed_item items[3 * BATCH];
        size_t count = 0;
        while (count < ARRAY_LEN(items) && !packed_at_end(pairs, at)) {
            items[count++] = packed_next(pairs, &at);
            items[count++] = packed_next(pairs, &at);
            items[count++] = deadline_item(DEADLINE_NONE);
        }
        triples = packed_append(triples, items, count);
    }
    mem_free(pairs);
    *hash = (struct hash *)triples;
}

/* Whether a packed hash may take this write and stay packed. */
static bool admits(struct packed *p, const struct hash_slot *slot, struct str value) {
    size_t count = hash_count((struct hash *)p) + !slot->found, bytes = slot->name.len + value.len;
    if (count > most_packed() || MAX(slot->name.len, value.len) > longest_packed())
        p->flags |= PACKED_CALLED_TABLE;
    return packed_has_room(p, 3, bytes + sizeof(int64_t)) &&
           (!(p->flags & PACKED_CALLED_TABLE) || fits_one_bucket(count, p->size + bytes));
}

/* Writing */

static struct packed_pos place_for_deadline(const struct packed *p, int64_t deadline_ms) {
    if (deadline_ms == DEADLINE_NONE) return packed_end(p);
    struct packed_pos place = packed_begin(), at = place;
    while (!packed_at_end(p, at) && next_field(p, &at).deadline_ms < deadline_ms) place = at;
    return place;
}

static struct packed *write_packed(struct packed *p, const struct hash_slot *slot, struct str value,
                                   int64_t deadline_ms, bool keeps_place) {
    if (slot->found && keeps_place)
        return packed_replace(p, packed_skip(p, slot->at, 1), packed_item_of(value));
    if (slot->found) p = packed_delete(p, slot->at, stride_of(p));
    struct packed_item items[] = {packed_item_of(slot->name), packed_item_of(value),
                                  deadline_item(deadline_ms)};
    return packed_insert(p, place_for_deadline(p, deadline_ms), items, stride_of(p));
}

static void put_bucket(struct hash **hash, const struct hash_slot *slot, struct packed *bucket) {
    struct packed_table *table = as_table(*hash);
    packed_table_put(table, packed_table_home(table, slot->name_hash), bucket);
    *hash = (struct hash *)packed_table_fit(table);
}

static void write_field(struct hash **hash, const struct hash_slot *slot, struct str value,
                        int64_t deadline_ms, bool keeps_place) {
    struct hash_slot again;
    if (!*hash) *hash = (struct hash *)packed_new();
    if (is_packed(*hash)) {
        if (LIKELY(admits(as_packed(*hash), slot, value))) {
            *hash = (struct hash *)write_packed(as_packed(*hash), slot, value, deadline_ms, keeps_place);
            return;
        }
        outgrow_packed(hash);
        hash_find(*hash, slot->name, &again);
        slot = &again;
    }
    if (is_packed_table(*hash)) {
        if (LIKELY(packed_table_admits(as_table(*hash), slot->name_hash, slot->name.len + value.len))) {
            struct packed *bucket = packed_table_bucket_for(as_table(*hash), slot->name_hash);
            put_bucket(hash, slot, write_packed(bucket, slot, value, DEADLINE_NONE, true));
            return;
        }
        enlarge(hash);
    }
    large_hash_set(as_large(*hash), slot->name, slot->name_hash, value, deadline_ms);
}

void hash_set_value(struct hash **hash, const struct hash_slot *slot, struct str value) {
    write_field(hash, slot, value, slot->deadline_ms, true);
}

void hash_set(struct hash **hash, const struct hash_slot *slot, struct str value, int64_t deadline_ms) {
    struct hash_slot again;
    bool has_deadline = deadline_ms != DEADLINE_NONE;
    if (has_deadline && !takes_deadlines(*hash)) {
        hash_expect_deadlines(hash);
        hash_find(*hash, slot->name, &again);
        slot = &again;
    }
    write_field(hash, slot, value, deadline_ms, !has_deadline && slot->deadline_ms == DEADLINE_NONE);
}

void hash_set_deadline(struct hash **hash, const struct hash_slot *slot, int64_t deadline_ms) {
    if (is_large(*hash) && large_hash_update_deadline(as_large(*hash), slot->at.index, deadline_ms)) return;
    /* The field has to move, so its value must be somewhere else meanwhile. */
    struct str value = PACKED_STR(slot->value);
    char on_stack[VALUE_ON_STACK_MAX];
    char *copy = value.len <= sizeof on_stack ? on_stack : mem_alloc(value.len);
    copy_bytes(copy, value.ptr, value.len);
    hash_set(hash, slot, (struct str){copy, value.len}, deadline_ms);
    if (copy != on_stack) mem_free(copy);
}

void hash_remove(struct hash **hash, const struct hash_slot *slot) {
    if (is_large(*hash))
        dict_remove(&as_large(*hash)->dict, slot->name, slot->name_hash);
    else if (is_packed_table(*hash))
        put_bucket(hash, slot,
                   packed_delete(packed_table_bucket_for(as_table(*hash), slot->name_hash), slot->at, 2));
    else
        *hash = (struct hash *)packed_delete(as_packed(*hash), slot->at, stride_of(as_packed(*hash)));
}

struct hash *hash_of_distinct(const struct packed_item *pairs, size_t count) {
    bool packs = count <= most_packed() && packed_can_hold(pairs, 2 * count, longest_packed());
    return packs ? (struct hash *)packed_of(pairs, 2 * count) : NULL;
}

/* Makes a new hash in one allocation, if the pairs are few, short and distinct. */
static bool pack_at_once(struct hash **hash, const struct str *pairs, size_t count) {
    struct packed_item items[2 * BATCH];
    size_t bytes = 0;
    if (count > BATCH) return false;
    for (size_t i = 0; i < 2 * count; i++) {
        if (pairs[i].len > longest_packed()) return false;
        for (size_t earlier = 0; i % 2 == 0 && earlier < i; earlier += 2)
            if (str_equal(pairs[earlier], pairs[i])) return false;
        items[i] = packed_item_of(pairs[i]);
        bytes += pairs[i].len;
    }
    if (!packed_has_room(NULL, 2 * count, bytes)) return false;
    *hash = (struct hash *)packed_of(items, 2 * count);
    return true;
}

static size_t set_large_pairs(struct large_hash *large, const struct str *pairs, size_t count) {
    uint64_t hashes[BATCH];
    size_t added = 0;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_bytes(pairs[2 * i]);
        table_prefetch(&large->dict.table, hashes[i]);
    }
    for (size_t i = 0; count > 1 && i < count; i++) dict_prefetch_item(&large->dict, hashes[i]);
    for (size_t i = 0; i < count; i++)
        added += large_hash_set(large, pairs[2 * i], hashes[i], pairs[2 * i + 1], DEADLINE_NONE);
    return added;
}

size_t hash_set_pairs(struct hash **hash, const struct str *pairs, size_t count) {
    hash_expect(hash, count);
    if (!*hash && pack_at_once(hash, pairs, count)) return count;
    size_t added = 0, done = 0;
    for (; done < count && !is_large(*hash); done++) {
        struct hash_slot slot;
        hash_find(*hash, pairs[2 * done], &slot);
        hash_set(hash, &slot, pairs[2 * done + 1], DEADLINE_NONE);
        added += !slot.found;
    }
    for (; done < count; done += BATCH)
        added += set_large_pairs(as_large(*hash), pairs + 2 * done, MIN(count - done, (size_t)BATCH));
    return added;
}

/* Expiry */

int64_t hash_next_deadline(const struct hash *hash) {
    if (is_large(hash)) return due_index_earliest(&as_large(hash)->due);
    const struct packed *p = as_packed(hash);
    struct packed_pos at = packed_begin();
    return takes_deadlines(hash) && p->count ? next_field(p, &at).deadline_ms : DEADLINE_NONE;
}

bool hash_has_expired_field(struct hash *hash, int64_t now_ms) {
    if (is_large(hash)) return large_hash_has_expired_field(as_large(hash), now_ms);
    return hash_next_deadline(hash) < now_ms;
}

size_t hash_expire(struct hash **hash, int64_t now_ms, size_t effort,
                   void (*removing)(void *context, struct str name), void *context) {
    if (hash_next_deadline(*hash) >= now_ms) return 0;
    if (is_large(*hash)) return large_hash_expire(as_large(*hash), now_ms, effort, removing, context);
    struct packed *p = as_packed(*hash);
    struct packed_pos end = packed_begin();
    size_t removed = 0;
    for (struct packed_pos at = end; removed < effort && !packed_at_end(p, at); end = at, removed++) {
        struct hash_field field = next_field(p, &at);
        if (field.deadline_ms >= now_ms) break;
        removing(context, PACKED_STR(field.name));
    }
    *hash = (struct hash *)packed_splice(p, packed_begin(), end, NULL, 0);
    return removed;
}
