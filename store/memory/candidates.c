#include "store/memory/candidates.h"

#include "core/config/setting.h"
#include "store/cluster/slot_keys.h"
#include "store/keyspace/custody.h"
#include "store/memory/ledger.h"
#include "store/memory/usage.h"

SETTING(maxmemory_samples, .name = "maxmemory-samples", .type = SETTING_INT, .min = 1, .max = 64,
        .initial = "5", .flags = SETTING_LIVE,
        .doc = "How many keys eviction looks at for each that it takes. The LFU and TTL policies double it.");

enum {
    GROUPS_PER_DRAW = 16,
    RUNS_PER_DRAW = 12,
    SAMPLE_MAX = GROUPS_PER_DRAW * TABLE_GROUP_SLOTS,
    /* If fewer than one key in this many has a deadline, the due index finds them sooner than the table. */
    SPARSE_DEADLINES = 4,
};
_Static_assert(RUNS_PER_DRAW *DUE_RUN <= SAMPLE_MAX, "a draw of runs fits the sample");

struct sample {
    size_t count;
    struct candidate items[SAMPLE_MAX];
};

static size_t eligible_in(const struct db *db) {
    return policy.only_volatile ? db->keys.deadline_count : db->keys.table.count;
}

size_t candidates_in(const struct shard *shard) {
    struct census census = shard_census(shard);
    if (UNLIKELY(custody.import_count) && census.keys == slot_keys_foreign(&shard->dbs->keys)) return 0;
    return policy.only_volatile ? census.deadlines : census.keys;
}

/* The source's later writes to a key that is arriving count on it. */
static bool is_pinned(const struct entry *entry) {
    return UNLIKELY(custody.import_count) && key_is_arriving(entry_key(entry));
}

static void add(struct sample *sample, struct db *db, uint32_t ref) {
    PREFETCH(pool_slot(&db->keys.pool, ref));
    sample->items[sample->count++] = (struct candidate){.db = db, .ref = ref};
}

/* One cache line of the table names about nine keys that have nothing to do with each other. */
static void draw_groups(struct sample *sample, struct db *db, size_t count) {
    const struct table_group *groups[GROUPS_PER_DRAW];
    for (size_t i = 0; i < count; i++) {
        uint64_t position = random_u64();
        struct table_segment segment = table_segment_of(&db->keys.table, position);
        groups[i] = table_groups(segment) + table_home(segment, position);
        PREFETCH(groups[i]);
    }
    for (size_t i = 0; i < count; i++)
        for (uint32_t used = table_group_matches(groups[i], 0) ^ ((1U << TABLE_GROUP_SLOTS) - 1); used;
             used &= used - 1)
            add(sample, db, groups[i]->refs[__builtin_ctz(used)]);
}

/* Each key brings the one in the slot beside it, which costs no second TLB miss (bench/run: SET that evicts).
 * Neighbours tend to be of one age, so fours would raise the miss ratio. */
static void draw_pairs(struct sample *sample, struct db *db, size_t share) {
    size_t first = sample->count;
    draw_groups(sample, db, (share + random_below(2)) / 2);
    for (size_t i = first, end = sample->count; i < end && sample->count < SAMPLE_MAX; i++) {
        uint32_t neighbour = sample->items[i].ref ^ 1;
        if (pool_was_used(&db->keys.pool, neighbour)) add(sample, db, neighbour);
    }
}

/* Taking a run and noting it again also clears away the bounds that its evicted keys left. */
static void draw_runs(struct sample *sample, struct db *db, size_t count, bool earliest) {
    struct db_keys *keys = &db->keys;
    uint32_t firsts[RUNS_PER_DRAW];
    size_t taken = 0;
    for (; taken < count && due_index_earliest(&keys->due) != DEADLINE_NONE; taken++)
        firsts[taken] = earliest ? due_index_take(&keys->due) : due_index_take_any(&keys->due, random_u64());
    for (size_t i = 0; i < taken; i++) {
        int64_t due_ms = DEADLINE_NONE;
        for (uint32_t ref = firsts[i]; ref - firsts[i] < DUE_RUN; ref++) {
            const struct entry *entry = pool_at_if_live(&keys->pool, ref);
            if (!entry) continue;
            int64_t own_ms = entry_next_due_ms(entry);
            due_ms = MIN(due_ms, own_ms);
            if (entry->has_deadline && !is_pinned(entry)) add(sample, db, ref);
        }
        due_index_note(&keys->due, firsts[i], due_ms);
    }
}

/* `share` is out of GROUPS_PER_DRAW. */
static void draw_from(struct sample *sample, struct db *db, size_t share) {
    bool by_deadline = policy.ranking == RANK_BY_DEADLINE;
    if (!by_deadline && eligible_in(db) * SPARSE_DEADLINES >= db->keys.table.count)
        return policy.ranking == RANK_BY_FREQUENCY ? draw_pairs(sample, db, share)
                                                   : draw_groups(sample, db, share);
    size_t before = sample->count, runs = (share * RUNS_PER_DRAW + GROUPS_PER_DRAW - 1) / GROUPS_PER_DRAW;
    runs = MIN(runs, (SAMPLE_MAX - before) / DUE_RUN);
    if (by_deadline) draw_runs(sample, db, runs, true);
    /* The earliest deadlines may all be those of hash fields. */
    if (sample->count == before) draw_runs(sample, db, runs, false);
}

/* Each database gets its share of the draw, rounded by chance so that a small one is not passed over. */
static void draw(struct sample *sample, struct shard *shard, size_t eligible) {
    size_t passed = 0, given = 0, offset = random_below(eligible);
    for (struct db *db = shard->dbs; passed < eligible; db++) {
        passed += eligible_in(db);
        size_t share = (passed * GROUPS_PER_DRAW + offset) / eligible - given;
        given += share;
        share = MIN(share, (SAMPLE_MAX - sample->count) / TABLE_GROUP_SLOTS);
        if (share) draw_from(sample, db, share);
    }
}

static int64_t coldness_of(const struct entry *entry, const struct shard *shard, size_t eligible,
                           int64_t now_ms) {
    switch (policy.ranking) {
    case RANK_BY_FREQUENCY: return popularity_coldness(&ledger_of(shard)->popularity, entry->usage);
    case RANK_BY_DEADLINE: return now_ms - MIN(entry_deadline_ms(entry), INT64_MAX / 4);
    case RANK_AT_RANDOM: return (int64_t)eligible; /* So that a shard gives as much as it has. */
    default: return usage_idle_s(entry, now_ms);
    }
}

/* Keeps best[] in order. Of equals, the one drawn first stays. */
static size_t keep_if_better(struct candidate *best, size_t count, size_t most, struct candidate candidate) {
    if (count == most && candidate.coldness <= best[count - 1].coldness) return count;
    size_t at = count < most ? count++ : count - 1;
    for (; at && best[at - 1].coldness < candidate.coldness; at--) best[at] = best[at - 1];
    best[at] = candidate;
    return count;
}

static size_t samples_per_victim(void) {
    if (policy.ranking == RANK_AT_RANDOM) return 1;
    bool is_choosy = policy.ranking == RANK_BY_FREQUENCY || policy.ranking == RANK_BY_DEADLINE;
    return (size_t)setting_maxmemory_samples.number << is_choosy;
}

size_t candidates_draw(struct shard *shard, size_t eligible, int64_t now_ms, struct candidate *best) {
    struct sample sample;
    sample.count = 0;
    draw(&sample, shard, eligible);
    /* A small shard is drawn several times over, which is no reason to take more of it. */
    size_t most = MIN(sample.count, eligible) / samples_per_victim(), count = 0;
    most = MAX(MIN(most, (size_t)CANDIDATES_KEPT_MAX), (size_t)1);
    for (struct candidate *drawn = sample.items; drawn < sample.items + sample.count; drawn++) {
        if (!*pool_slot(&drawn->db->keys.pool, drawn->ref)) continue; /* A neighbour may be a free slot. */
        const struct entry *entry = db_entry_at(&drawn->db->keys, drawn->ref);
        if ((policy.only_volatile && !entry->has_deadline) || is_pinned(entry)) continue;
        drawn->coldness = coldness_of(entry, shard, eligible, now_ms);
        count = keep_if_better(best, count, most, *drawn);
    }
    return count;
}

int64_t candidates_clock(int64_t now_ms) {
    if (policy.ranking == RANK_BY_DEADLINE) return now_ms;
    return policy.ranking == RANK_BY_LAST_USE || policy.ranking == RANK_BY_LAST_WRITE ? now_ms / 1000 : 0;
}

int64_t candidates_tolerance(int64_t coldness) {
    int64_t least = policy.ranking == RANK_BY_FREQUENCY ? 4 * POPULARITY_UNITS_PER_TICK : 0;
    return least + (coldness < 0 ? -coldness : coldness) / 8;
}
