#include "store/keyspace/db.h"

#include "store/cluster/slot_keys.h"
#include "store/exec/caller.h"
#include "store/exec/command.h"
#include "store/exec/effect.h"
#include "store/exec/reply.h"
#include "store/exec/stats.h"
#include "store/keyspace/chores.h"
#include "store/keyspace/custody.h"
#include "store/keyspace/shard.h"
#include "store/memory/usage.h"
#include "store/persist/capture.h"

/* Below this, copying a value into the reply costs less than one more piece for the kernel to gather. */
enum { SPLICED_LEN_MIN = 4096 };
/* From here on a value keeps the block that it arrived in (bench/run: large values). */
enum { ADOPTED_LEN_MIN = 32 << 10 };

/* What an entry holds besides its key. */
struct contents {
    enum value_kind kind;
    bool boxed, edited;
    struct str payload; /* The string, or the bytes of the pointer. A NULL ptr leaves them unwritten. */
    int64_t deadline_ms;
};

static void hash_refs(const struct table_owner *owner, const uint32_t *refs, size_t count, uint64_t *hashes) {
    const struct db_keys *keys = CONTAINER_OF(owner, struct db_keys, owner);
    for (size_t i = 0; i < count; i++) {
        pool_prefetch_ahead(&keys->pool, refs, count, i);
        hashes[i] = hash_bytes(entry_key(db_entry_at(keys, refs[i])));
    }
}

void db_keys_init(struct db_keys *keys) {
    *keys = (struct db_keys){.pool.is_compacted = true, .owner = {hash_refs}};
}

static struct key hashed_key(struct call *c, int db_index, struct str name, uint64_t hash) {
    struct shard *shard = &shards[shard_of(hash)];
    ASSERT(shard_in_hand(c, shard));
    return (struct key){name, hash, &shard->dbs[db_index], c};
}

struct key call_key_named(struct call *c, int db_index, struct str name) {
    return hashed_key(c, db_index, name, hash_bytes(name));
}

static ALWAYS_INLINE uint32_t *find_slot(const struct db_keys *keys, struct str name, uint64_t hash,
                                         struct table_probe *probe, struct entry **entry) {
    TABLE_EACH_MATCH (slot, &keys->table, hash, probe) {
        *entry = db_entry_at(keys, *slot);
        if (LIKELY(str_equal(entry_key(*entry), name))) return slot;
    }
    *entry = NULL;
    return NULL;
}

struct entry *db_find_raw(const struct db *db, struct str name, uint64_t hash) {
    struct table_probe probe;
    struct entry *entry;
    find_slot(&db->keys, name, hash, &probe, &entry);
    return entry;
}

static NOINLINE uint32_t search_for_ref(const struct key *key) {
    struct table_probe probe;
    struct entry *entry;
    const uint32_t *slot = find_slot(&key->db->keys, key->name, key->hash, &probe, &entry);
    return slot ? *slot : REF_NONE;
}

/* Skips the table if prefetching has been there (bench/run: GET and SET). */
static ALWAYS_INLINE struct entry *find_entry(const struct key *key, uint32_t *ref) {
    const struct db_keys *keys = &key->db->keys;
    *ref = key->call->likely_ref;
    struct entry *entry = pool_at_if_live(&keys->pool, *ref);
    if (LIKELY(entry && str_equal(entry_key(entry), key->name))) return entry;
    *ref = search_for_ref(key);
    return *ref == REF_NONE ? NULL : db_entry_at(keys, *ref);
}

static uint32_t *slot_of(const struct key *key, uint32_t ref, struct table_probe *probe) {
    TABLE_EACH_MATCH (slot, &key->db->keys.table, key->hash, probe)
        if (*slot == ref) return slot;
    panic("an entry is missing from its table");
}

static NOINLINE void expire_on_sight(const struct key *key) {
    if (call_may_expire(key->call, key->name)) db_expire(key);
}

static ALWAYS_INLINE struct entry *find_live(const struct key *key, uint32_t *ref) {
    struct entry *entry = find_entry(key, ref);
    if (LIKELY(!entry || !entry_expired(entry, key->call->expiry_ms))) return entry;
    expire_on_sight(key);
    return NULL;
}

static ALWAYS_INLINE struct entry *find_to_write(const struct key *key, uint32_t *ref) {
    struct entry *entry = find_live(key, ref);
    capture_before_write(key->db, entry);
    return entry;
}

/* For a key that the caller has just seen, expired or not. */
static struct entry *find_known_to_write(const struct key *key, uint32_t *ref) {
    struct entry *entry = find_entry(key, ref);
    ASSERT(entry);
    capture_before_write(key->db, entry);
    return entry;
}

void db_count_read(const struct key *key, const struct entry *entry) {
    stats_add(key->call->stats, entry ? STAT_HITS : STAT_MISSES, 1);
    if (!entry && !(key->call->command->flags & CMD_QUIET_MISSES))
        effect_event(key, EVENT_KEY_MISS, "keymiss");
}

static ALWAYS_INLINE struct entry *find_counted(const struct key *key) {
    uint32_t ref;
    struct entry *entry = find_live(key, &ref);
    unsigned flags = key->call->command->flags;
    if (flags & (CMD_READONLY | CMD_READS_TOO)) db_count_read(key, entry);
    if (!(flags & CMD_READONLY)) capture_before_write(key->db, entry);
    return entry;
}

struct entry *db_peek(const struct key *key) {
    return find_counted(key);
}

struct entry *db_find(const struct key *key) {
    struct entry *entry = find_counted(key);
    if (entry) usage_note_found(key, entry);
    return entry;
}

bool db_find_kind(const struct key *key, enum value_kind kind, struct entry **entry) {
    *entry = db_find(key);
    if (LIKELY(!*entry || (*entry)->kind == kind)) return true;
    reply_error(key->call, ERR_WRONG_TYPE);
    return false;
}

static ALWAYS_INLINE void prefetch_entries(const struct key *keys, size_t count, uint32_t *likely_refs) {
    for (size_t i = 0; i < count; i++) table_prefetch(&keys[i].db->keys.table, keys[i].hash);
    for (size_t i = 0; i < count; i++) {
        uint32_t ref = table_likely_ref(&keys[i].db->keys.table, keys[i].hash);
        if (ref != REF_NONE) pool_prefetch(&keys[i].db->keys.pool, ref);
        if (likely_refs) likely_refs[i] = ref;
    }
}

void db_prefetch(const struct key *keys, size_t count) { prefetch_entries(keys, count, NULL); }

void db_find_many(const struct key *keys, size_t count, struct entry **entries) {
    uint32_t likely_refs[DB_FIND_MANY_MAX];
    ASSERT(count <= DB_FIND_MANY_MAX);
    prefetch_entries(keys, count, likely_refs);
    for (size_t i = 0; i < count; i++) {
        keys[i].call->likely_ref = likely_refs[i];
        entries[i] = db_find(&keys[i]);
    }
}

void db_publish(struct db *db) {
    const struct db_keys *keys = &db->keys;
    counter_set(&db->key_count, (int64_t)keys->table.count);
    counter_set(&db->deadline_count, (int64_t)keys->deadline_count);
    if (!keys->deadline_count) return;
    double sum =
        (double)(int64_t)(keys->deadline_sum_ms >> 32) * 0x1p32 + (double)(uint32_t)keys->deadline_sum_ms;
    counter_set(&db->mean_deadline_ms, (int64_t)MIN(sum / (double)keys->deadline_count, 0x1p62));
}

static NOINLINE void count_deadlines(const struct key *key, int64_t old_ms, int64_t new_ms) {
    struct db_keys *keys = &key->db->keys;
    if (UNLIKELY(custody.is_replica || keys->own_deadlines)) custody_note_deadline(key, new_ms);
    if (old_ms != DEADLINE_NONE) keys->deadline_count--, keys->deadline_sum_ms -= old_ms;
    if (new_ms != DEADLINE_NONE) keys->deadline_count++, keys->deadline_sum_ms += new_ms;
    db_publish(key->db);
}

static void note_due(struct db *db, uint32_t ref, int64_t at_ms) {
    if (at_ms == DEADLINE_NONE) return;
    due_index_note(&db->keys.due, ref, at_ms);
    chores_due_by(db->shard, at_ms);
}

int64_t entry_next_due_ms(const struct entry *entry) {
    int64_t own_ms = entry_deadline_ms(entry);
    if (!value_types[entry->kind].next_deadline) return own_ms;
    int64_t inner_ms = value_types[entry->kind].next_deadline(entry_value(entry));
    return MIN(own_ms, inner_ms);
}

void entry_release_value(struct shard *shard, const struct entry *entry) {
    if (!entry->boxed) return;
    if (entry->kind == KIND_STRING)
        blob_release(entry_value(entry));
    else if (!capture_takes_value(shard, entry))
        chores_dispose(shard, value_types[entry->kind].free_some, entry_value(entry));
}

static size_t record_size(struct str name, int64_t deadline_ms, size_t payload_len) {
    return sizeof(struct entry) + (name.len >= ENTRY_LONG_KEY ? sizeof(uint32_t) : 0) + name.len +
           (deadline_ms != DEADLINE_NONE ? sizeof deadline_ms : 0) + payload_len;
}

/* With room for a deadline, so that giving it one later never changes its form. */
static bool fits_inline(struct str name, size_t len) { return record_size(name, 0, len) <= POOL_INLINE_MAX; }

static struct contents contents_of(const struct entry *entry) {
    struct str payload = {entry_payload(entry), entry->boxed ? sizeof(void *) : entry->inline_len};
    return (struct contents){entry->kind, entry->boxed, entry->edited, payload, entry_deadline_ms(entry)};
}

static ALWAYS_INLINE void write_entry(struct entry *entry, const struct key *key,
                                      const struct contents *contents, uint32_t usage) {
    *entry = (struct entry){.kind = contents->kind,
                            .has_deadline = contents->deadline_ms != DEADLINE_NONE,
                            .boxed = contents->boxed,
                            .edited = contents->edited,
                            .epoch = key->db->keys.epoch,
                            .key_len = (uint8_t)MIN(key->name.len, (size_t)ENTRY_LONG_KEY),
                            .inline_len = (uint32_t)contents->payload.len,
                            .usage = usage};
    char *at = entry->rest;
    if (UNLIKELY(key->name.len >= ENTRY_LONG_KEY)) at = mempcpy(at, &(uint32_t){(uint32_t)key->name.len}, 4);
    copy_bytes(at, key->name.ptr, key->name.len);
    at += key->name.len;
    if (contents->deadline_ms != DEADLINE_NONE) at = mempcpy(at, &contents->deadline_ms, sizeof(int64_t));
    if (contents->payload.ptr) copy_bytes(at, contents->payload.ptr, contents->payload.len);
}

/* Makes the key's record hold these contents. `old_ref` and `old` are its present ones, if any. The old value
 * is the caller's to release, and the contents do not point into the old record. */
static ALWAYS_INLINE struct entry *put(const struct key *key, uint32_t old_ref, const struct entry *old,
                                       struct contents contents) {
    struct db *db = key->db;
    struct db_keys *keys = &db->keys;
    int64_t old_deadline_ms = old ? entry_deadline_ms(old) : DEADLINE_NONE;
    if (contents.deadline_ms == DEADLINE_KEEP) contents.deadline_ms = old_deadline_ms;
    keys->boxed_count += (size_t)contents.boxed - (old && old->boxed);

    size_t size = record_size(key->name, contents.deadline_ms, contents.payload.len);
    bool stays = old && pool_fits(&keys->pool, old_ref, size);
    uint32_t ref = stays ? old_ref : pool_alloc(&keys->pool, size);
    struct entry *entry = stays ? (struct entry *)old : db_entry_at(keys, ref);
    write_entry(entry, key, &contents, usage_of_written(key, old));
    if (!old) {
        table_insert(&keys->table, key->hash, ref, &keys->owner);
        if (slot_keys_are_kept) slot_keys_add(keys, key->name, key->hash, ref);
        counter_set(&db->key_count, (int64_t)keys->table.count);
        effect_event(key, EVENT_NEW, "new");
    } else if (!stays) {
        if (keys->by_slot) slot_keys_follow(keys, entry_key(entry), key->hash, old_ref, ref);
        pool_free(&keys->pool, old_ref);
        struct table_probe probe;
        *slot_of(key, old_ref, &probe) = ref;
    }

    if (contents.deadline_ms != old_deadline_ms) count_deadlines(key, old_deadline_ms, contents.deadline_ms);
    if (contents.kind != KIND_STRING)
        note_due(db, ref, entry_next_due_ms(entry));
    else if (!stays || contents.deadline_ms < old_deadline_ms) /* A postponed one is found when it was due. */
        note_due(db, ref, contents.deadline_ms);
    return entry;
}

static NOINLINE struct entry *put_any(const struct key *key, uint32_t old_ref, const struct entry *old,
                                      struct contents contents) {
    return put(key, old_ref, old, contents);
}

static struct entry *replace(const struct key *key, struct contents contents) {
    uint32_t ref;
    struct entry *old = find_to_write(key, &ref);
    if (old) entry_release_value(key->db->shard, old);
    return put_any(key, ref, old, contents);
}

static struct contents boxed(enum value_kind kind, void *const *pointer, int64_t deadline_ms) {
    return (struct contents){kind, true, false, {(const char *)pointer, sizeof *pointer}, deadline_ms};
}

static struct blob *string_blob(const struct entry *entry) {
    return entry && entry->boxed && entry->kind == KIND_STRING ? entry_value(entry) : NULL;
}

static NOINLINE struct entry *set_long_string(const struct key *key, uint32_t ref, struct entry *old,
                                              struct str text, int64_t deadline_ms) {
    const struct caller *caller = key->call->caller;
    void *blob =
        text.len >= ADOPTED_LEN_MIN && caller && caller->input ? blob_adopt(caller->input, text) : NULL;
    struct blob *reusable = string_blob(old);
    if (old && !reusable) entry_release_value(key->db->shard, old);
    if (blob && reusable) blob_release_for_reuse(reusable);
    if (!blob) {
        blob = reusable ? blob_resize(reusable, text.len, 0) : blob_new(text.len);
        copy_bytes(((struct blob *)blob)->bytes, text.ptr, text.len);
    }
    return put_any(key, ref, old, boxed(KIND_STRING, &blob, deadline_ms));
}

struct entry *db_set_string(const struct key *key, struct str text, int64_t deadline_ms) {
    uint32_t ref;
    struct entry *old = find_to_write(key, &ref);
    if (UNLIKELY(!fits_inline(key->name, text.len))) return set_long_string(key, ref, old, text, deadline_ms);
    if (UNLIKELY(old && old->boxed)) entry_release_value(key->db->shard, old);
    return put(key, ref, old,
               (struct contents){.kind = KIND_STRING, .payload = text, .deadline_ms = deadline_ms});
}

struct entry *db_set_value(const struct key *key, enum value_kind kind, void *value, int64_t deadline_ms) {
    effect_will_overwrite(key, kind);
    return replace(key, boxed(kind, &value, deadline_ms));
}

char *db_edit_string(const struct key *key, size_t len) {
    uint32_t ref;
    struct entry *old = find_to_write(key, &ref);
    ASSERT(!old || old->kind == KIND_STRING);
    struct str kept = old ? str_head(entry_string(old), len) : STR("");
    struct contents contents = {KIND_STRING, false, true, {NULL, len}, DEADLINE_KEEP};
    char *bytes;

    if (string_blob(old) || !fits_inline(key->name, len)) {
        void *blob = string_blob(old) ? blob_resize(string_blob(old), len, kept.len) : blob_new(len);
        bytes = ((struct blob *)blob)->bytes;
        if (string_blob(old)) {
            entry_set_value(old, blob);
        } else {
            copy_bytes(bytes, kept.ptr, kept.len);
            old = put_any(key, ref, old, boxed(KIND_STRING, &blob, DEADLINE_KEEP));
        }
        old->edited = true;
    } else if (old && old->inline_len == len) {
        old->edited = true;
        bytes = entry_payload(old);
    } else {
        char saved[POOL_INLINE_MAX];
        memcpy(saved, kept.ptr, kept.len);
        bytes = memcpy(entry_payload(put_any(key, ref, old, contents)), saved, kept.len);
    }
    if (len > kept.len) memset(bytes + kept.len, 0, len - kept.len);
    return bytes;
}

void db_set_deadline(const struct key *key, int64_t at_ms) {
    uint32_t ref;
    struct entry *entry = find_known_to_write(key, &ref);
    struct contents contents = contents_of(entry);
    if (entry->has_deadline && at_ms != DEADLINE_NONE) {
        memcpy(entry_after_key(entry), &at_ms, sizeof at_ms);
        count_deadlines(key, contents.deadline_ms, at_ms);
        if (at_ms < contents.deadline_ms) note_due(key->db, ref, at_ms);
    } else if (at_ms != contents.deadline_ms) {
        char saved[POOL_INLINE_MAX];
        contents.payload.ptr = memcpy(saved, contents.payload.ptr, contents.payload.len);
        contents.deadline_ms = at_ms;
        put_any(key, ref, entry, contents);
    }
}

void db_note_inner_deadline(const struct key *key, int64_t at_ms) {
    uint32_t ref;
    find_known_to_write(key, &ref);
    note_due(key->db, ref, at_ms);
}

/* Leaves the value alone. */
static void remove_record(const struct key *key, uint32_t ref, const struct entry *entry) {
    struct db *db = key->db;
    struct db_keys *keys = &db->keys;
    struct table_probe probe;
    const uint32_t *slot = slot_of(key, ref, &probe);
    keys->boxed_count -= entry->boxed;
    table_remove(&keys->table, &probe, slot, &keys->owner);
    if (keys->by_slot) slot_keys_remove(keys, entry_key(entry), ref);
    counter_set(&db->key_count, (int64_t)keys->table.count);
    if (entry->has_deadline) count_deadlines(key, entry_deadline_ms(entry), DEADLINE_NONE);
    pool_free(&keys->pool, ref);
}

bool db_delete(const struct key *key) {
    uint32_t ref;
    struct entry *entry = find_to_write(key, &ref);
    if (!entry) return false;
    entry_release_value(key->db->shard, entry);
    remove_record(key, ref, entry);
    return true;
}

void db_discard(const struct key *key, enum value_kind kind, void *value) {
    chores_dispose(key->db->shard, value_types[kind].free_some, value);
}

static void remove_unasked(const struct key *key, enum event_class class, const char *event, enum stat stat) {
    EFFECT_ASIDE_IN(key, STR("DEL"), key->name);
    effect_removing(key, class, event);
    stats_add(key->call->stats, stat, 1);

    uint32_t ref;
    struct entry *entry = find_known_to_write(key, &ref);
    entry_release_value(key->db->shard, entry);
    remove_record(key, ref, entry);
}

NOINLINE void db_expire(const struct key *key) {
    remove_unasked(key, EVENT_EXPIRED, "expired", STAT_EXPIRED_KEYS);
}
void db_evict(const struct key *key) { remove_unasked(key, EVENT_EVICTED, "evicted", STAT_EVICTED_KEYS); }

static void copy_string(const struct entry *from, const struct key *to) {
    void *blob = string_blob(from) ? blob_hold(string_blob(from)) : NULL; /* Copied on the first write. */
    struct entry *copy = blob ? replace(to, boxed(KIND_STRING, &blob, entry_deadline_ms(from)))
                              : db_set_string(to, entry_string(from), entry_deadline_ms(from));
    copy->edited = from->edited;
}

void db_copy(const struct key *from, const struct key *to) {
    const struct entry *source = db_find_raw(from->db, from->name, from->hash);
    ASSERT(source);
    if (source->kind == KIND_STRING)
        copy_string(source, to);
    else
        db_set_value(to, source->kind, value_types[source->kind].copy(entry_value(source)),
                     entry_deadline_ms(source));
}

void db_move(const struct key *from, const struct key *to) {
    struct entry *source = db_find_raw(from->db, from->name, from->hash);
    ASSERT(source);
    capture_before_write(from->db, source);
    capture_follow_value(from->db->shard, to->db->shard, source);
    if (source->kind == KIND_STRING) {
        copy_string(source, to);
        entry_release_value(from->db->shard, source);
    } else {
        db_set_value(to, source->kind, entry_value(source), entry_deadline_ms(source));
    }
    uint32_t ref;
    source = find_known_to_write(from, &ref);
    remove_record(from, ref, source);
}

void reply_entry_string(struct call *c, const struct entry *entry) {
    struct str text = entry_string(entry);
    if (UNLIKELY(text.len >= SPLICED_LEN_MIN)) return output_bulk_blob(c->out, entry_value(entry), text);
    output_commit(c->out, resp_put_bulk(output_reserve(c->out, text.len + RESP_BULK_OVERHEAD), text));
}

/* A reply that borrows a string keeps all of it, and makes the next write copy it. So only a large share
 * does. */
void reply_entry_substring(struct call *c, const struct entry *entry, struct str part) {
    if (part.len < MAX((size_t)SPLICED_LEN_MIN, entry_string(entry).len / 4)) return reply_bulk(c, part);
    output_bulk_blob(c->out, entry_value(entry), part);
}
