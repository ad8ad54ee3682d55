/* What the hash commands share: a key's hash while a handler works on it. */
#pragma once

#include "store/commands/shared/item_reply.h"
#include "store/commands/shared/names_ahead.h"
#include "store/exec/effect.h"
#include "store/pubsub/notify.h"
#include "store/types/hash/hash.h"

struct open_hash {
    struct key key;
    struct entry *entry; /* NULL if the key is absent, and then so is `hash`. */
    struct hash *hash;
    size_t expired;            /* Fields that were found expired and removed, and are yet to be reported. */
    struct str *expired_names; /* Kept only if notify_wants_fields(). */
};

/* The fields that a command names: names[0], names[step] and so on. */
struct named_fields {
    const struct str *names;
    size_t count, step;
};

/* Opens argv[1]. False, with the error sent, if it holds another type. */
static inline bool open_hash(struct call *c, struct open_hash *h) {
    h->key = call_key(c, 1);
    if (!db_find_kind(&h->key, KIND_HASH, &h->entry)) return false;
    h->hash = h->entry ? entry_value(h->entry) : NULL;
    h->expired = 0;
    return true;
}

static inline bool has_expired(const struct call *c, int64_t deadline_ms) {
    return deadline_ms < c->expiry_ms;
}

/* For a loop over named fields. It finds an expired one too. */
static inline void find_named(const struct open_hash *h, const struct named_fields *fields, size_t i,
                              struct hash_slot *slot) {
    dict_loop_ahead(hash_dict(h->hash), fields->names, fields->count, fields->step, i);
    hash_find(h->hash, fields->names[i * fields->step], slot);
}

void expire_field(struct open_hash *h, struct hash_slot *slot);
/* Whether the field is there. If it has expired it is removed, and the slot is as for any absent one.
 * The caller goes on to settle_expired() or commit_hash(). */
static inline bool is_live(struct open_hash *h, struct hash_slot *slot) {
    if (UNLIKELY(has_expired(h->key.call, slot->deadline_ms))) expire_field(h, slot);
    return slot->found;
}

/* All of that for a command on one field. If that was the last, Redis announces only the key's end. */
void find_live(struct open_hash *h, struct str name, struct hash_slot *slot);
/* Removes every field that has expired, and settles. Where the hash must stay as it is, that is done to a
 * copy, which is returned for db_discard(). */
struct hash *expire_all(struct open_hash *h);
/* Reports the expired fields, and deletes the key if they were all. It also saves a hash that has
 * changed its form alone. */
void settle_expired(struct open_hash *h);

/* Puts the hash under its key and reports a write, after any expired fields. It deletes an empty hash. */
void commit_hash(struct open_hash *h, const char *event, struct named_fields written);
/* The same for the first of two writes: it leaves an empty hash. */
void report_write(struct open_hash *h, const char *event, struct named_fields written);

static inline void reply_value(struct call *c, const struct hash_slot *slot) {
    if (slot->found)
        reply_item(c, slot->value);
    else
        reply_null(c);
}

/* Prefetch hooks: for names after the key, for names and values, for a FIELDS list, and for no names. */
bool prefetch_names(struct lookahead *ahead);
bool prefetch_pairs(struct lookahead *ahead);
bool prefetch_listed(struct lookahead *ahead);
bool prefetch_hash(struct lookahead *ahead);

#define HASH_COMMAND(id, ...)                                                                                \
    COMMAND(id, .name = #id, .acl = ACL_HASH, .prefetch_type = KIND_HASH, __VA_ARGS__)
