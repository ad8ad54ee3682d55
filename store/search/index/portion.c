#include "store/search/index/portion.h"

#include "store/keyspace/chores.h"

enum {
    WASTE_SHARE = 2,
    TIGHT_WASTE_SHARE = 5, /* Evicting a document frees little until its segment goes. */
    MOVES_PER_WRITE = 2,
    MOVES_PER_EVICTION = 8,
    KEYS_PER_STEP = 8,
    PAUSE_MS = 250,
    DELETIONS_PER_PAUSE = 256,
};

/* A key's value in `keys`. */
struct __attribute__((packed, may_alias)) place {
    struct segment *segment; /* NULL while it is left out as malformed, with a field that will expire. */
    uint64_t fingerprint;
    doc_id doc;
};

static void follow_keys(struct dict *keys, const uint32_t *refs, size_t count) {
    struct portion *portion = CONTAINER_OF(keys, struct portion, keys);
    for (size_t i = 0; i < count; i++) {
        struct dict_item item = dict_at(keys, refs[i]);
        const struct place *place = (const struct place *)item.value;
        if (place->segment) place->segment->docs.items[place->doc].key_ref = item.ref;
        if (!portion->has_had_deadlines) continue;
        const struct entry *entry = db_find_raw(portion->db, item.key, hash_bytes(item.key));
        due_index_note(&portion->due, item.ref, entry ? entry_next_due_ms(entry) : 0);
    }
}

struct portion *portion_new(const struct schema *schema, struct db *db) {
    struct portion *portion = mem_alloc_lines(sizeof *portion);
    *portion = (struct portion){.schema = schema, .db = db, .stemmer = stemmer_new(schema->language)};
    dict_init_compacting(&portion->keys, follow_keys);
    return portion;
}

static bool free_some(void *item) {
    struct portion *portion = item;
    if (portion->segments.count) {
        portion->segments.count -= segment_free_some(portion->segments.items[portion->segments.count - 1]);
        if (portion->segments.count) return false;
    }
    if (!dict_free_some(&portion->keys) || !due_index_free_some(&portion->due)) return false;
    sb_stemmer_delete(portion->stemmer);
    VEC_FREE(&portion->segments);
    VEC_FREE(&portion->document.values);
    mem_free(portion);
    return true;
}

void portion_dispose(struct portion *portion) { chores_dispose(portion->db->shard, free_some, portion); }

size_t portion_bytes(const struct portion *portion) {
    size_t bytes = dict_bytes(&portion->keys);
    VEC_EACH (segment, &portion->segments) bytes += segment_bytes(*segment);
    return bytes;
}

void portion_rescan(struct portion *portion, const struct schema *schema) {
    portion->schema = schema;
    VEC_EACH (segment, &portion->segments) segment_widen(*segment, schema);
    portion->is_scanning = true;
    portion->scan_cursor = portion->scanned = 0;
    chores_due_by(portion->db->shard, 0);
}

struct segment *portion_find(const struct portion *portion, struct str key, doc_id *doc) {
    const struct place *place = (const struct place *)dict_find(&portion->keys, key, hash_bytes(key)).value;
    *doc = place ? place->doc : 0;
    return place ? place->segment : NULL;
}

const struct hash *portion_hash(const struct portion *portion, struct str key) {
    const struct entry *entry = db_find_raw(portion->db, key, hash_bytes(key));
    ASSERT(entry && entry->kind == KIND_HASH);
    return entry_value(entry);
}

static void drop_segment(struct portion *portion, struct segment *gone) {
    size_t kept = 0;
    if (portion->draining == gone) portion->draining = NULL;
    VEC_EACH (segment, &portion->segments) {
        if (*segment == gone) continue;
        if (!portion->draining && (*segment)->is_draining) portion->draining = *segment;
        portion->segments.items[kept++] = *segment;
    }
    portion->segments.count = kept;
    chores_dispose(portion->db->shard, segment_free_some, gone);
}

static void vacate(struct portion *portion, struct place *place) {
    struct segment *segment = place->segment;
    if (!segment) return;
    place->segment = NULL;
    segment_delete(segment, place->doc);
    /* Eviction is no run of deletions to wait out: it goes on until the garbage is gone. */
    if (mem_is_tight()) portion->most_keys = 0, portion->drains_from_ms = 0;
    if (!segment->is_draining &&
        segment_is_wasteful(segment, mem_is_tight() ? TIGHT_WASTE_SHARE : WASTE_SHARE)) {
        segment->is_draining = true;
        if (portion->open == segment) portion->open = NULL;
        if (!portion->draining) portion->draining = segment;
        chores_due_by(portion->db->shard, 0);
    }
    if (!segment->live.count && portion->open != segment) drop_segment(portion, segment);
}

static void occupy(struct portion *portion, struct place *place, uint32_t ref) {
    if (!portion->open || segment_is_full(portion->open))
        portion->open = *VEC_PUSH(&portion->segments) = segment_new(portion->schema);
    doc_id doc = segment_add(portion->open, portion->schema, &portion->document, ref, portion->stemmer);
    *place = (struct place){portion->open, portion->document.fingerprint, doc};
}

/* Makes the index agree with the entry. `key` may lie in portion->keys. True if a document was added. */
static bool reconcile(struct portion *portion, struct str key, uint64_t hash, const struct entry *entry,
                      int64_t now_ms) {
    struct document *document = &portion->document;
    enum document_state state = DOCUMENT_EMPTY;
    if (entry && entry->kind == KIND_HASH && !entry_expired(entry, now_ms))
        state = document_read(document, portion->schema, entry_value(entry), now_ms);
    portion->failures += state == DOCUMENT_MALFORMED;

    struct dict_item item = dict_find(&portion->keys, key, hash);
    struct place *place = (struct place *)item.value;
    if (state == DOCUMENT_EMPTY ||
        (state == DOCUMENT_MALFORMED && document->changes_at_ms == DEADLINE_NONE)) {
        if (place) vacate(portion, place);
        if (place) dict_remove(&portion->keys, key, hash);
        return false;
    }
    if (!place) {
        item = dict_add(&portion->keys, key, hash, sizeof *place);
        place = memset(item.value, 0, sizeof *place);
        portion->most_keys = MAX(portion->most_keys, dict_count(&portion->keys));
    }
    int64_t due_ms = MIN(entry_deadline_ms(entry), document->changes_at_ms);
    portion->has_had_deadlines |= due_ms != DEADLINE_NONE;
    due_index_note(&portion->due, item.ref, due_ms);

    if (state == DOCUMENT_SOUND && place->segment && !place->segment->is_draining &&
        place->fingerprint == document->fingerprint) {
        segment_set_numbers(place->segment, portion->schema, document, place->doc);
        return false;
    }
    vacate(portion, place);
    if (state == DOCUMENT_SOUND) occupy(portion, place, item.ref);
    return state == DOCUMENT_SOUND;
}

static void look_again(struct portion *portion, uint32_t ref, int64_t now_ms) {
    struct str key = dict_at(&portion->keys, ref).key;
    uint64_t hash = hash_bytes(key);
    reconcile(portion, key, hash, db_find_raw(portion->db, key, hash), now_ms);
}

static void drain(struct portion *portion, int count, int64_t now_ms) {
    for (struct segment *segment; count-- && (segment = portion->draining);) {
        while (!docset_has(&segment->live, segment->drained)) segment->drained++;
        look_again(portion, segment->docs.items[segment->drained].key_ref, now_ms);
    }
}

void portion_note(struct portion *portion, struct str key, uint64_t hash, const struct entry *entry,
                  int64_t now_ms) {
    /* Slices alone could not keep pace with a stream of writes, nor with eviction. */
    if (reconcile(portion, key, hash, entry, now_ms))
        drain(portion, MOVES_PER_WRITE, now_ms);
    else if (!entry && mem_is_tight())
        drain(portion, MOVES_PER_EVICTION, now_ms);
}

void portion_scan(struct portion *portion, size_t key_count, int64_t now_ms) {
    const struct db_keys *keys = &portion->db->keys;
    uint32_t refs[TABLE_CHUNK_MAX];
    for (size_t seen = 0; portion->is_scanning && seen < key_count;) {
        size_t count = table_scan(&keys->table, &portion->scan_cursor, key_count - seen, refs, &keys->owner);
        for (size_t i = 0; i < count; i++) {
            const struct entry *entry = db_entry_at(keys, refs[i]);
            if (entry->kind == KIND_HASH) PREFETCH(entry_value(entry));
        }
        for (size_t i = 0; i < count; i++) {
            const struct entry *entry = db_entry_at(keys, refs[i]);
            if (entry->kind == KIND_HASH && schema_covers(portion->schema, entry_key(entry)))
                reconcile(portion, entry_key(entry), hash_bytes(entry_key(entry)), entry, now_ms);
        }
        seen += count;
        portion->scanned += count;
        portion->is_scanning = portion->scan_cursor;
    }
}

static bool expire_some(struct portion *portion, int64_t now_ms) {
    if (due_index_earliest(&portion->due) >= now_ms) return false;
    for (uint32_t first = due_index_take(&portion->due), ref = first; ref < first + DUE_RUN; ref++)
        if (pool_at_if_live(&portion->keys.pool, ref)) look_again(portion, ref, now_ms);
    return true;
}

void portion_expire(struct portion *portion, int64_t now_ms) {
    while (expire_some(portion, now_ms)) continue;
}

/* While the index shrinks fast, survivors would be moved only to be deleted next (bench/run search: deleting
 * most documents). */
static bool is_time_to_drain(struct portion *portion, int64_t now_ms) {
    if (mem_is_tight()) return true;
    if (now_ms < portion->drains_from_ms) return false;
    if (dict_count(&portion->keys) + DELETIONS_PER_PAUSE > portion->most_keys) return true;
    portion->most_keys = dict_count(&portion->keys);
    portion->drains_from_ms = now_ms + PAUSE_MS;
    return false;
}

bool portion_work(struct portion *portion, int64_t now_ms) {
    bool drains = portion->draining && is_time_to_drain(portion, now_ms);
    bool is_busy = portion->is_scanning || drains;
    portion_scan(portion, KEYS_PER_STEP, now_ms);
    drain(portion, drains, now_ms);
    return expire_some(portion, now_ms) || is_busy;
}
