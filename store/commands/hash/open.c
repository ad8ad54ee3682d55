#include "store/commands/hash/open.h"

#include "store/exec/stats.h"
#include "store/keyspace/custody.h"

enum { ACTIVE_EXPIRY_EFFORT = 256 };

static void keep_expired_name(struct open_hash *h, struct str name) {
    struct call *c = h->key.call;
    if (!(h->expired & (h->expired - 1))) { /* The array is full at each power of two. */
        struct str *grown = call_scratch(c, (2 * h->expired + 1) * sizeof *grown);
        for (size_t i = 0; i < h->expired; i++) grown[i] = h->expired_names[i];
        h->expired_names = grown;
    }
    h->expired_names[h->expired] =
        (struct str){memcpy(call_scratch(c, name.len), name.ptr, name.len), name.len};
}

static void record_expiry(void *context, struct str name) {
    struct open_hash *h = context;
    if (notify_wants_fields()) keep_expired_name(h, name);
    h->expired++;
    stats_add(h->key.call->stats, STAT_EXPIRED_FIELDS, 1);
    EFFECT_ASIDE(h->key.call, STR("HDEL"), h->key.name, name);
}

void expire_field(struct open_hash *h, struct hash_slot *slot) {
    if (call_may_expire(h->key.call, h->key.name)) {
        record_expiry(h, slot->name);
        hash_remove(&h->hash, slot);
    }
    *slot =
        (struct hash_slot){.name = slot->name, .deadline_ms = DEADLINE_NONE, .name_hash = slot->name_hash};
}

static void save(struct open_hash *h) {
    if (h->entry)
        entry_set_value(h->entry, h->hash);
    else if (h->hash)
        h->entry = db_set_value(&h->key, KIND_HASH, h->hash, DEADLINE_NONE);
    if (LIKELY(!h->expired)) return;
    effect_expired(&h->key, EVENT_HASH, "hexpired");
    if (notify_wants_fields()) notify_fields(&h->key, "hexpired", h->expired_names, h->expired, 1);
    h->expired = 0;
}

static bool delete_if_empty(struct open_hash *h) {
    if (!h->hash || hash_count(h->hash)) return false;
    db_delete(&h->key);
    h->entry = NULL;
    h->hash = NULL;
    return true;
}

void settle_expired(struct open_hash *h) {
    save(h);
    if (delete_if_empty(h)) effect_expired(&h->key, EVENT_GENERIC, "del");
}

void find_live(struct open_hash *h, struct str name, struct hash_slot *slot) {
    hash_find(h->hash, name, slot);
    if (is_live(h, slot) || LIKELY(!h->expired)) return;
    if (!hash_count(h->hash)) h->expired = 0;
    settle_expired(h);
}

static void remove_due(struct open_hash *h, int64_t now_ms, size_t effort) {
    hash_expire(&h->hash, now_ms, effort, record_expiry, h);
}

static void ignore_expiry(void *context, struct str name) {
    (void)context;
    (void)name;
}

struct hash *expire_all(struct open_hash *h) {
    int64_t now_ms = h->key.call->expiry_ms;
    if (LIKELY(!hash_has_expired_field(h->hash, now_ms))) return NULL;
    if (!call_may_expire(h->key.call, h->key.name)) {
        h->hash = hash_copy(h->hash);
        hash_expire(&h->hash, now_ms, SIZE_MAX, ignore_expiry, NULL);
        return h->hash;
    }
    remove_due(h, now_ms, SIZE_MAX);
    /* Once Redis sweeps, it takes the fields in their last millisecond too. */
    if (h->expired) remove_due(h, now_ms + 1, SIZE_MAX);
    settle_expired(h);
    return NULL;
}

void report_write(struct open_hash *h, const char *event, struct named_fields written) {
    save(h);
    effect_changed(&h->key, EVENT_HASH, event);
    if (notify_wants_fields()) notify_fields(&h->key, event, written.names, written.count, written.step);
}

void commit_hash(struct open_hash *h, const char *event, struct named_fields written) {
    report_write(h, event, written);
    if (delete_if_empty(h)) effect_changed(&h->key, EVENT_GENERIC, "del");
}

bool prefetch_hash(struct lookahead *ahead) {
    hash_prefetch_small(ahead->value);
    return false;
}

static bool prefetch_from(struct lookahead *ahead, int first, int step) {
    if (is_packed_table(ahead->value)) return packed_table_look_ahead(ahead, first);
    const struct dict *dict = hash_dict(ahead->value);
    return dict ? dict_look_ahead(ahead, dict, first, step) : prefetch_hash(ahead);
}

bool prefetch_names(struct lookahead *ahead) { return prefetch_from(ahead, 2, 1); }
bool prefetch_pairs(struct lookahead *ahead) { return prefetch_from(ahead, 2, 2); }

/* A value among the names costs one needless prefetch, which is cheaper than parsing. */
bool prefetch_listed(struct lookahead *ahead) {
    int keyword = 2;
    while (keyword < ahead->argc && !STR_IS(ahead->argv[keyword], "FIELDS")) keyword++;
    return prefetch_from(ahead, keyword + 2, 1);
}

static const char *encoding_of(const void *hash) { return hash_encoding(hash); }
static void *copy_of(const void *hash) { return hash_copy(hash); }
static bool free_some_of(void *hash) { return hash_free_some(hash); }
static int64_t next_deadline_of(const void *hash) { return hash_next_deadline(hash); }

static void expire_some_of(const struct key *key, void *hash) {
    struct open_hash h = {*key, db_peek(key), hash};
    remove_due(&h, key->call->now_ms, ACTIVE_EXPIRY_EFFORT);
    settle_expired(&h);
}
static size_t bytes_of(const void *value, size_t samples) {
    (void)samples;
    return hash_bytes_used(value);
}

VALUE_TYPE(KIND_HASH, .name = "hash", .encoding = encoding_of, .copy = copy_of, .free_some = free_some_of,
           .bytes = bytes_of, .is_one_block = is_packed, .next_deadline = next_deadline_of,
           .expire_some = expire_some_of);
