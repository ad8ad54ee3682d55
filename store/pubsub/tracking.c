#include "store/pubsub/tracking.h"

#include "core/base/clock.h"
#include "core/config/info.h"
#include "core/config/setting.h"
#include "store/exec/effect.h"
#include "store/keyspace/chores.h"
#include "store/pubsub/topic.h"

static bool apply_max_keys(struct buf *why) {
    (void)why;
    chores_reschedule_all();
    return true;
}
SETTING(tracking_table_max_keys, .name = "tracking-table-max-keys", .type = SETTING_INT, .min = 0,
        .max = INT64_MAX, .initial = "1000000", .flags = SETTING_LIVE, .apply = apply_max_keys,
        .doc = "Remember the readers of this many keys, and invalidate keys at random to stay within it. 0 "
               "means no limit.");

enum { PROBES_MAX = 8, EVICTIONS_PER_ROUND = 16 };

/* A key's value is the set of its readers' ids: a power of two of slots, open-addressed, 0 where empty. */
struct key_table {
    _Alignas(CACHE_LINE) struct dict readers;
    struct counter key_count, reader_count;

    /* A command may report one key several times, and broadcasts it once. */
    const struct lane *broadcast_lane;
    uint64_t broadcast_ticket, broadcast_hash;
    size_t broadcast_result;
};

static struct key_table *tables; /* By shard. */
static struct counter tracking_callers;

void tracking_init(void) {
    tables = mem_alloc_lines((size_t)shard_count * sizeof *tables);
    for (int i = 0; i < shard_count; i++) {
        tables[i] = (struct key_table){0};
        dict_init(&tables[i].readers);
    }
}

void tracking_start(struct listener *listener, unsigned mode, uint64_t redirect_id) {
    counter_add(&tracking_callers, !listener->tracking);
    listener->tracking = mode;
    listener->redirect_id = redirect_id;
    listener->redirect_broken = false;
    listener->caller->tracks = !(mode & (TRACK_BCAST | TRACK_OPTIN));
    listener->caller->tracks_flipped = false;
    for (int i = 0; i < shard_count; i++)
        tables[i].broadcast_lane = NULL; /* To this one, nothing is a repeat. */
    effects_hear(HEARER_TRACKING, true);
}

void tracking_stop(struct listener *listener) {
    if (!listener->tracking) return;
    counter_add(&tracking_callers, -1);
    listener->tracking = 0;
    listener->redirect_broken = listener->caller->tracks = listener->caller->tracks_flipped = false;
    topics_leave_all(listener, TOPIC_PREFIX);
    effects_hear(HEARER_TRACKING, counter_get(&tracking_callers));
}

static void report_broken_redirect(struct call *c, struct listener *tracker) {
    tracker->redirect_broken = true;
    if (tracker->caller->resp != 3) return;
    struct output *out = push_to_caller(c, tracker->caller);
    output_raw(out, STR(">2\r\n$21\r\ntracking-redir-broken\r\n"));
    output_int(out, (int64_t)tracker->redirect_id);
}

/* A NULL key stands for all. Keys that come through one subscription to a prefix share a message. */
static void invalidate(struct call *c, struct listener *tracker, const struct str *key,
                       const struct link *subscription) {
    const struct listener *target = tracker->redirect_id ? listener_find(tracker->redirect_id) : tracker;
    if (!target) return report_broken_redirect(c, tracker);
    bool pushes = target->caller->resp == 3;
    if (!pushes && !(tracker->redirect_id && caller_is_subscribed(target->caller))) return;

    struct str head = pushes ? STR(">2\r\n$10\r\ninvalidate\r\n")
                             : STR("*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n");
    if (subscription) return output_bulk(push_to_list(c, target->caller, subscription, head), *key);
    struct output *out = push_to_caller(c, target->caller);
    output_raw(out, head);
    output_raw(out, key ? STR("*1\r\n") : pushes ? STR("_\r\n") : STR("$-1\r\n"));
    if (key) output_bulk(out, *key);
}

static bool is_spared(const struct listener *tracker, const struct caller *writer) {
    return tracker->tracking & TRACK_NOLOOP && tracker->caller == writer;
}

static uint64_t id_at(const char *slots, size_t index) {
    uint64_t id;
    memcpy(&id, slots + index * sizeof id, sizeof id);
    return id;
}

static size_t slot_count(struct dict_item item) { return item.value_len / sizeof(uint64_t); }

/* NULL if that caller no longer cares for the keys that it read. */
static struct listener *find_reader(uint64_t id) {
    struct listener *reader = id ? listener_find(id) : NULL;
    return reader && reader->tracking && !(reader->tracking & TRACK_BCAST) ? reader : NULL;
}

static void tell_readers(struct call *c, struct key_table *table, struct dict_item item, uint64_t hash,
                         const struct caller *writer) {
    for (size_t i = 0; i < slot_count(item); i++) {
        uint64_t id = id_at(item.value, i);
        counter_add(&table->reader_count, -(id != 0));
        struct listener *reader = find_reader(id);
        if (reader && !is_spared(reader, writer)) invalidate(c, reader, &item.key, NULL);
    }
    dict_remove(&table->readers, item.key, hash);
    counter_add(&table->key_count, -1);
}

static bool was_just_broadcast(struct key_table *table, const struct key *key) {
    const struct lane *lane = key->call->lane;
    uint64_t ticket = lane->batch->stamp.ticket;
    bool repeated = table->broadcast_hash == key->hash && table->broadcast_lane == lane &&
                    table->broadcast_ticket == ticket && table->broadcast_result == lane->results.count;
    table->broadcast_hash = key->hash;
    table->broadcast_lane = lane;
    table->broadcast_ticket = ticket;
    table->broadcast_result = lane->results.count;
    return repeated;
}

static void broadcast(struct key_table *table, const struct key *key, const struct caller *writer) {
    /* A waiter's reply is sent between a step's pushes, so what it writes is news even if it is a repeat. */
    if (writer && !key->call->serving && was_just_broadcast(table, key)) return;
    LINK_EACH (among, topics_of(TOPIC_PREFIX)) {
        struct topic *prefix = CONTAINER_OF(among, struct topic, among_kind);
        if (!str_equal(str_head(key->name, prefix->len), topic_name(prefix))) continue;
        for (struct link *link = prefix->subscriptions.next; link != &prefix->subscriptions;
             link = link->next)
            if (!is_spared(subscribed_listener(link), writer))
                invalidate(key->call, subscribed_listener(link), &key->name, link);
    }
}

void tracking_note_written(const struct key *key, bool by_caller) {
    struct key_table *table = &tables[key->db->shard->index];
    const struct caller *writer = by_caller ? key->call->caller : NULL;
    if (topic_count(TOPIC_PREFIX)) broadcast(table, key, writer);
    struct dict_item item = dict_find(&table->readers, key->name, key->hash);
    if (item.ref != REF_NONE) tell_readers(key->call, table, item, key->hash, writer);
}

static bool free_readers(void *readers) {
    if (!dict_free_some(readers)) return false;
    mem_free(readers);
    return true;
}

static void invalidate_all(struct call *c, struct listener *listener) {
    if (listener->tracking) invalidate(c, listener, NULL, NULL);
}

void tracking_note_all_written(struct call *c) {
    if (counter_get(&tracking_callers)) listeners_each(c, invalidate_all);
    for (int i = 0; i < shard_count; i++) {
        struct key_table *table = &tables[i];
        if (!dict_count(&table->readers)) continue;
        chores_dispose(&shards[i], free_readers, mem_dup(&table->readers, sizeof table->readers));
        dict_init(&table->readers);
        counter_set(&table->key_count, 0);
        counter_set(&table->reader_count, 0);
    }
}

static int64_t total_keys(void) {
    int64_t sum = 0;
    for (int i = 0; i < shard_count; i++) sum += counter_get(&tables[i].key_count);
    return sum;
}

static bool is_over_limit(void) {
    return setting_tracking_table_max_keys.number && total_keys() > setting_tracking_table_max_keys.number;
}

static bool is_over_share(const struct key_table *table) {
    return counter_get(&table->key_count) > setting_tracking_table_max_keys.number / shard_count;
}

/* True if this table should give up still more. */
static bool evict_some(struct call *c, struct key_table *table) {
    for (int i = 0; i < EVICTIONS_PER_ROUND; i++) {
        if (!is_over_share(table) || !is_over_limit()) return false;
        struct dict_item victim = dict_at(&table->readers, table_random(&table->readers.table));
        tell_readers(c, table, victim, hash_bytes(victim.key), NULL);
    }
    return true;
}

static bool evict_in_slice(struct call *c, int64_t end_us) {
    while (evict_some(c, &tables[c->shard->index]))
        if (clock_monotonic_us() >= end_us) return true;
    return false;
}
CHORE(evict_in_slice);

static void keep_within_limit(struct call *c, struct key_table *table) {
    int64_t limit = setting_tracking_table_max_keys.number;
    if (!limit) return;
    evict_some(c, table);
    /* Within its share, a shard adds up the others' counts only now and then: the total errs by 0.1%. */
    if (counter_get(&table->key_count) % (limit / shard_count / 1024 + 1) || !is_over_limit()) return;
    for (int i = 0; i < shard_count; i++)
        if (is_over_share(&tables[i])) chores_poke(&shards[i]);
}

/* False if there is no room near where it belongs. */
static bool place_reader(struct key_table *table, struct dict_item item, uint64_t id) {
    size_t count = slot_count(item), home = (size_t)(id * 0x9e3779b97f4a7c15 >> 32);
    for (size_t probe = 0; probe < MIN(count, (size_t)PROBES_MAX); probe++) {
        size_t index = (home + probe) & (count - 1);
        uint64_t found = id_at(item.value, index);
        if (found == id) return true;
        if (found) continue;
        memcpy(item.value + index * sizeof id, &id, sizeof id);
        counter_add(&table->reader_count, 1);
        return true;
    }
    return false;
}

/* Makes the set anew, without those who have gone, in the least room that holds it with this reader. */
static NOINLINE void rebuild_readers(struct key_table *table, const struct key *key, struct dict_item item,
                                     uint64_t id) {
    uint64_t *ids = call_scratch(key->call, item.value_len + sizeof id);
    size_t count = 0;
    for (size_t i = 0; i < slot_count(item); i++) {
        ids[count] = id_at(item.value, i);
        counter_add(&table->reader_count, -(ids[count] != 0));
        count += find_reader(ids[count]) != NULL;
    }
    ids[count++] = id;

    size_t slots = 1, placed = 0;
    while (slots < (count <= PROBES_MAX ? count : 2 * count)) slots *= 2;
    for (; placed < count; slots *= 2) {
        counter_add(&table->reader_count, -(int64_t)placed);
        item = dict_put(&table->readers, key->name, key->hash, slots * sizeof id, &(bool){false});
        memset(item.value, 0, item.value_len);
        for (placed = 0; placed < count && place_reader(table, item, ids[placed]);) placed++;
    }
}

void tracking_note_key(struct call *c, int index) {
    if (!(c->command->flags & CMD_READONLY)) return;
    struct key key = call_key(c, index);
    struct key_table *table = &tables[key.db->shard->index];
    uint64_t id = c->caller->id;
    struct dict_item item = dict_find(&table->readers, key.name, key.hash);
    if (item.ref != REF_NONE) {
        if (!place_reader(table, item, id)) rebuild_readers(table, &key, item, id);
        return;
    }
    memcpy(dict_add(&table->readers, key.name, key.hash, sizeof id).value, &id, sizeof id);
    counter_add(&table->key_count, 1);
    counter_add(&table->reader_count, 1);
    keep_within_limit(c, table);
}

void tracking_note_command(struct call *c) {
    const struct command *command = c->command;
    /* A script's own commands say what it read. */
    if (!(command->flags & CMD_READONLY) || command->acl & ACL_SCRIPTING) return;
    if (command->has_one_key) return tracking_note_key(c, 1);
    struct key_run runs[KEY_SPECS_MAX];
    int run_count = command_keys(command, c->argv, c->argc, runs);
    for (int run = 0; run < run_count; run++)
        for (int i = 0; i < runs[run].count; i++) tracking_note_key(c, runs[run].first + i * runs[run].step);
}

INFO_FIELDS(trackers, INFO_CLIENTS) { info_int(out, "tracking_clients", counter_get(&tracking_callers)); }

INFO_FIELDS(tracked, INFO_STATS) {
    int64_t readers = 0;
    for (int i = 0; i < shard_count; i++) readers += counter_get(&tables[i].reader_count);
    info_int(out, "tracking_total_keys", total_keys());
    info_int(out, "tracking_total_items", readers);
    info_int(out, "tracking_total_prefixes", topic_count(TOPIC_PREFIX));
}
