#include "store/persist/capture.h"

#include <pthread.h>

#include "core/base/clock.h"
#include "core/base/version.h"
#include "store/engine/rules.h"
#include "store/exec/command.h"
#include "store/keyspace/chores.h"

enum {
    CHUNK_BYTES = 120 << 10,
    ENTRIES_PER_ROUND = 32,
    SLICE_US = 100,
    /* A large key that ends within this much never needs to be put together from pieces. */
    LARGE_KEY_KEPT_BYTES = 1 << 20,
    LARGE_KEYS_KEPT = 4,
    SLICES_PAUSE_BYTES = 2 << 20, /* Queued for the reader. */
    WRITES_PAUSE_BYTES = 12 << 20,
};

/* A database that has entries left to save. */
struct db_capture {
    struct db_keys *keys;
    int index; /* At the marker. */
    uint32_t next_ref;
    struct garbage garbage;
};

struct large_key {
    struct rdb_capture *capture;
    struct output bytes;
    struct rdb_writer writer;
    uint32_t number; /* Given when its first piece is sent. */
    struct garbage value;
    bool orphaned;
    struct link link;
};

/* Owner: the shard's holder. */
struct shard_capture {
    _Alignas(CACHE_LINE) VEC(struct db_capture *) dbs;
    struct link large_keys;
    struct dict large_by_value;
    struct output bytes;
    struct rdb_writer writer;
    int selected;
    bool busy;
};

atomic_bool capture_running;
static struct capture_terms terms;
static struct shard_capture *by_shard;
static VEC(__typeof__(void (*)(struct rdb_writer *))) preambles;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct chunk *first, **last;
    int busy_shards, version;
    atomic_size_t bytes;
    atomic_uint large_keys_split;
    atomic_bool abandoned;
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

ADMISSION_RULE(RULE_SNAPSHOT_BACKLOG) {
    return flags & (CMD_WRITE | CMD_MAY_WRITE) ? RULING_WAIT : RULING_ALLOW;
}

void capture_register_preamble(void (*write)(struct rdb_writer *writer)) { *VEC_PUSH(&preambles) = write; }

/* Spliced strings are not counted: they are the keyspace's own memory. */
static void send_chunk(struct rdb_writer *writer, uint32_t large_key) {
    if (!writer->out->len) return;
    struct chunk *chunk = mem_dup(&(struct chunk){*writer->out, large_key}, sizeof *chunk);
    *writer->out = (struct output){0};
    pthread_mutex_lock(&queue.lock);
    *queue.last = chunk;
    queue.last = &chunk->next;
    queue.version = MAX(queue.version, writer->version);
    queue.bytes += chunk->bytes.capacity;
    if (queue.bytes > WRITES_PAUSE_BYTES) rule_enforce(RULE_SNAPSHOT_BACKLOG, true);
    pthread_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.changed);
}

struct chunk *capture_next_chunk(void) {
    pthread_mutex_lock(&queue.lock);
    while (!queue.first && queue.busy_shards) pthread_cond_wait(&queue.changed, &queue.lock);
    struct chunk *chunk = queue.first;
    if (chunk && !(queue.first = chunk->next)) queue.last = &queue.first;
    pthread_mutex_unlock(&queue.lock);
    return chunk;
}

void capture_free_chunk(struct chunk *chunk) {
    pthread_mutex_lock(&queue.lock);
    size_t before = atomic_fetch_sub(&queue.bytes, chunk->bytes.capacity),
           after = before - chunk->bytes.capacity;
    if (after <= WRITES_PAUSE_BYTES) rule_enforce(RULE_SNAPSHOT_BACKLOG, false);
    pthread_mutex_unlock(&queue.lock);
    for (int i = 0; before >= SLICES_PAUSE_BYTES && after < SLICES_PAUSE_BYTES && i < shard_count; i++)
        chores_poke(&shards[i]);
    output_free(&chunk->bytes);
    mem_free(chunk);
}

int capture_version(void) { return queue.version; }
void capture_abandon(void) { queue.abandoned = true; }

static void set_busy(struct shard *shard, bool busy) {
    if (by_shard[shard->index].busy == busy) return;
    by_shard[shard->index].busy = busy;
    pthread_mutex_lock(&queue.lock);
    queue.busy_shards += busy ? 1 : -1;
    capture_running = queue.busy_shards != 0;
    pthread_mutex_unlock(&queue.lock);
    busy ? chores_poke(shard) : (void)pthread_cond_signal(&queue.changed);
}

static struct str address_bytes(void *const *address) {
    return (struct str){(const char *)address, sizeof *address};
}

static void add_large_key(struct shard *shard, struct large_key *large) {
    struct shard_capture *own = &by_shard[shard->index];
    struct str key = address_bytes(&large->value.item);
    memcpy(dict_add(&own->large_by_value, key, hash_bytes(key), sizeof(void *)).value, &large,
           sizeof(void *));
    link_append(&own->large_keys, &large->link);
    set_busy(shard, true);
}

static void remove_large_key(struct shard_capture *own, struct large_key *large) {
    struct str key = address_bytes(&large->value.item);
    dict_remove(&own->large_by_value, key, hash_bytes(key));
    link_remove(&large->link);
}

static struct large_key *large_key_of(const struct shard *shard, const struct entry *entry) {
    if (entry->kind == KIND_STRING || !by_shard || link_alone(&by_shard[shard->index].large_keys))
        return NULL;
    void *value = entry_value(entry);
    struct str key = address_bytes(&value);
    struct dict_item item = dict_find(&by_shard[shard->index].large_by_value, key, hash_bytes(key));
    struct large_key *large = NULL;
    if (item.ref != REF_NONE) memcpy(&large, item.value, sizeof(void *));
    /* A list that shrinks gives up its address while its nodes are still lent, and any value may take it. */
    return large && large->value.free_some == value_types[entry->kind].free_some ? large : NULL;
}

static void send_piece_if_full(const struct shard_capture *own, struct large_key *large) {
    bool keeps = !large->number && dict_count(&own->large_by_value) <= LARGE_KEYS_KEPT;
    size_t full = keeps ? LARGE_KEY_KEPT_BYTES : CHUNK_BYTES / dict_count(&own->large_by_value);
    if (large->bytes.len <= full) return;
    if (!large->number) large->number = ++queue.large_keys_split;
    send_chunk(&large->writer, large->number);
}

static void begin_large_key(struct shard *shard, int db_index, const struct entry *entry) {
    struct large_key *large = mem_alloc(sizeof *large);
    *large = (struct large_key){.writer = {&large->bytes, RDB_VERSION_PLAIN, .for_valkey = terms.for_valkey},
                                .value = {value_types[entry->kind].free_some, entry_value(entry)}};
    rdb_put_select(&large->writer, db_index);
    large->capture = rdb_capture_begin(&large->writer, entry);
    add_large_key(shard, large);
}

static void work_on_large_key(struct shard *shard, struct large_key *large) {
    struct shard_capture *own = &by_shard[shard->index];
    if (!rdb_capture_some(large->capture)) {
        send_piece_if_full(own, large);
        return;
    }
    send_chunk(&large->writer, large->number);
    remove_large_key(own, large);
    if (large->orphaned) chores_dispose(shard, large->value.free_some, large->value.item);
    output_free(&large->bytes);
    mem_free(large);
}

static void send_whole_keys(struct shard_capture *own) {
    send_chunk(&own->writer, 0);
    own->selected = -1;
}

static void save(struct shard *shard, const struct db_capture *db, struct entry *entry) {
    struct shard_capture *own = &by_shard[shard->index];
    entry->epoch = db->keys->epoch;
    if (atomic_load_explicit(&queue.abandoned, memory_order_relaxed)) return;
    if (UNLIKELY(terms.has_slots) && !slot_set_has(&terms.slots, key_slot(entry_key(entry)))) return;
    if (entry->kind != KIND_STRING && rdb_entry_is_large(entry)) {
        begin_large_key(shard, db->index, entry);
        return;
    }
    if (!own->bytes.capacity) output_reserve(&own->bytes, CHUNK_BYTES + POOL_INLINE_MAX);
    if (own->selected != db->index) rdb_put_select(&own->writer, own->selected = db->index);
    rdb_put_entry(&own->writer, entry);
    if (output_size(&own->bytes) >= CHUNK_BYTES) send_whole_keys(own);
}

void capture_save_entry(struct db *db, struct entry *entry) {
    if (entry->epoch != db->keys.epoch) save(db->shard, db->keys.capture, entry);
    struct large_key *large = large_key_of(db->shard, entry);
    if (large) send_piece_if_full(&by_shard[db->shard->index], large);
}

bool capture_takes_value(struct shard *shard, const struct entry *entry) {
    struct large_key *large = large_key_of(shard, entry);
    if (large) large->orphaned = true;
    return large != NULL;
}

void capture_follow_value(struct shard *from, struct shard *to, const struct entry *entry) {
    struct large_key *large = large_key_of(from, entry);
    if (!large || from == to) return;
    remove_large_key(&by_shard[from->index], large);
    add_large_key(to, large);
}

bool capture_follow_keys(struct db_keys *keys, const struct garbage *garbage) {
    if (!keys->capture) return false;
    keys->capture->keys = keys;
    if (garbage) keys->capture->garbage = *garbage;
    return true;
}

static void work_on_db(struct shard *shard, struct db_capture *db) {
    struct shard_capture *own = &by_shard[shard->index];
    const struct pool *pool = &db->keys->pool;
    for (int i = 0; i < ENTRIES_PER_ROUND && link_alone(&own->large_keys); i++) {
        uint32_t ref = pool_next(pool, db->next_ref);
        if (ref == REF_NONE) {
            db->keys->capture = NULL;
            if (db->garbage.item) chores_dispose(shard, db->garbage.free_some, db->garbage.item);
            own->dbs.count--;
            mem_free(db);
            return;
        }
        db->next_ref = ref + 1;
        struct entry *entry = pool_at(pool, ref);
        if (entry->epoch == db->keys->epoch) continue;
        save(shard, db, entry);
        if (entry->boxed) i += ENTRIES_PER_ROUND / 4; /* It may have taken much longer. */
    }
}

static bool work(struct shard *shard, int64_t end_us) {
    struct shard_capture *own = by_shard ? &by_shard[shard->index] : NULL;
    while (own && own->busy && queue.bytes < SLICES_PAUSE_BYTES) {
        if (!link_alone(&own->large_keys)) {
            work_on_large_key(shard, CONTAINER_OF(own->large_keys.next, struct large_key, link));
        } else if (own->dbs.count) {
            work_on_db(shard, own->dbs.items[own->dbs.count - 1]);
        } else {
            send_whole_keys(own);
            set_busy(shard, false);
        }
        if (clock_monotonic_us() >= end_us) return own->busy;
    }
    return false;
}

static bool capture_chore(struct call *c, int64_t end_us) { return work(c->shard, end_us); }
CHORE(capture_chore);

bool capture_push_on(void) {
    bool more = false;
    for (int i = 0; i < shard_count; i++) more |= work(&shards[i], clock_monotonic_us() + SLICE_US);
    return more;
}

static void write_sizes(struct rdb_writer *writer, int db_index) {
    size_t key_count = 0, deadline_count = 0;
    for (int i = 0; i < shard_count; i++) {
        key_count += shards[i].dbs[db_index].keys.table.count;
        deadline_count += shards[i].dbs[db_index].keys.deadline_count;
    }
    if (!key_count) return;
    rdb_put_select(writer, db_index);
    rdb_put_sizes(writer, key_count, deadline_count);
}

static void write_preamble(struct str log_id) {
    struct output bytes = {0};
    struct rdb_writer writer = {&bytes, RDB_VERSION_PLAIN};
    rdb_put_aux(&writer, STR("redis-ver"), STR(REDIS_VERSION));
    rdb_put_aux(&writer, STR("gyre-ver"), STR(GYRE_VERSION));
    rdb_put_aux(&writer, STR("ctime"), INT_STR(clock_unix_us() / 1000000));
    if (log_id.len) rdb_put_aux(&writer, STR(CAPTURE_LOG_ID_FIELD), log_id);
    VEC_EACH (write, &preambles) (*write)(&writer);
    for (int index = 0; !terms.has_slots && index < db_count(); index++) write_sizes(&writer, index);
    send_chunk(&writer, 0);
}

static void make_shard_captures(void) {
    by_shard = mem_alloc_lines((size_t)shard_count * sizeof *by_shard);
    for (struct shard_capture *own = by_shard; own < by_shard + shard_count; own++) {
        *own = (struct shard_capture){.writer.out = &own->bytes, .selected = -1};
        link_init(&own->large_keys);
        dict_init(&own->large_by_value);
    }
}

void capture_begin(const struct capture_terms *given) {
    ASSERT(!capture_running && !queue.first);
    if (!by_shard) make_shard_captures();
    queue.last = &queue.first;
    queue.version = RDB_VERSION_PLAIN;
    queue.large_keys_split = 0;
    queue.abandoned = false;
    terms = *given;
    write_preamble(terms.log_id);

    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        struct shard_capture *own = &by_shard[shard->index];
        own->writer.version = RDB_VERSION_PLAIN;
        own->writer.for_valkey = terms.for_valkey;
        for (int index = db_count(); index-- > 0;) {
            struct db_keys *keys = &shard->dbs[index].keys;
            if (!keys->table.count) continue;
            keys->epoch = !keys->epoch;
            keys->capture = mem_dup(&(struct db_capture){keys, index}, sizeof(struct db_capture));
            *VEC_PUSH(&own->dbs) = keys->capture;
        }
        set_busy(shard, true);
    }
}
