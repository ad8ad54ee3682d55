/* One shard's portion of an index: the documents of its own keys, in segments.
 *
 * A changed document is deleted and added to the open segment. A segment that is much deleted is drained into
 * the open one, a little with each write and in slices, and then freed whole. Slices wait for a run of
 * deletions to end.
 * Owner: whoever holds the shard's run right. It reads the keyspace and never changes it. */
#pragma once

#include "store/keyspace/shard.h"
#include "store/search/index/segment.h"

#define ALL_KEYS (SIZE_MAX / 2)

struct portion {
    _Alignas(CACHE_LINE) const struct schema *schema;
    struct db *db;
    struct sb_stemmer *stemmer;
    struct dict keys;
    struct due_index due; /* Over `keys`. */
    VEC(struct segment *) segments;
    struct segment *open, *draining; /* Either may be NULL. */
    int64_t drains_from_ms;
    size_t most_keys; /* Since slices last put off draining. */
    struct document document;
    uint64_t failures; /* Of documents with a malformed number or point. */
    bool is_scanning, has_had_deadlines;
    bool is_unready; /* Its owner's: the scan is its first. */
    uint64_t scan_cursor, scanned;
};

struct portion *portion_new(const struct schema *schema, struct db *db);
/* It is freed in slices, and never looks at its schema again. */
void portion_dispose(struct portion *portion);
size_t portion_bytes(const struct portion *portion);
/* Takes a schema that is its own with more fields, or the same, and starts to look at every key. */
void portion_rescan(struct portion *portion, const struct schema *schema);

/* The key, which the schema covers, now holds this entry, or nothing. */
void portion_note(struct portion *portion, struct str key, uint64_t hash, const struct entry *entry,
                  int64_t now_ms);
/* Does a few microseconds of scanning, expiring or draining. False if there was nothing to do. */
bool portion_work(struct portion *portion, int64_t now_ms);
/* Once portion_work() has found nothing to do: when it will, or DEADLINE_NONE. */
static inline int64_t portion_due_ms(const struct portion *portion) {
    return portion->draining ? portion->drains_from_ms : DEADLINE_NONE;
}
/* Goes on with the scan for about this many keys. */
void portion_scan(struct portion *portion, size_t key_count, int64_t now_ms);
/* Before a search: takes out what has expired, whether or not the keyspace has got round to it. */
void portion_expire(struct portion *portion, int64_t now_ms);

/* NULL if the key is no document. */
struct segment *portion_find(const struct portion *portion, struct str key, doc_id *doc);
/* The key is a document. */
const struct hash *portion_hash(const struct portion *portion, struct str key);

/* It lasts until a document leaves the portion. */
static inline struct str portion_key(const struct portion *portion, const struct segment *segment,
                                     doc_id doc) {
    return dict_at(&portion->keys, segment->docs.items[doc].key_ref).key;
}
