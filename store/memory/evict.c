#include "store/memory/evict.h"

#include "core/base/clock.h"
#include "store/keyspace/chores.h"
#include "store/memory/candidates.h"
#include "store/memory/ledger.h"
#include "store/memory/policy.h"

/* An offer is a coldness less candidates_clock(), so it stays true while its shard is idle. */
#define OFFER_NOTHING INT64_MIN
#define OFFER_UNKNOWN INT64_MAX /* It beats all others, so its shard is asked. */
/* Values are still being freed there. Their memory is on its way back, so no key should go meanwhile. */
#define OFFER_GARBAGE (INT64_MAX - 1)

enum { OFFER_LIFE_MS = 100 };

static int64_t offer_of(const struct shard *shard) {
    /* In this order, or the offer that follows a large victim could be seen without its garbage. */
    int64_t offer = counter_get(&ledger_of(shard)->offer);
    return counter_get(&shard->garbage_count) ? OFFER_GARBAGE : offer;
}

static void publish(struct shard *shard, int64_t offer, int64_t now_ms) {
    struct ledger *ledger = ledger_of(shard);
    ledger->offered_at_ms = now_ms;
    if (counter_get(&ledger->offer) != offer) counter_set(&ledger->offer, offer);
}

/* The least offer that is as good as the best, leaving out one shard's if given. */
static int64_t bar_for(const struct shard *except, int64_t now_ms) {
    int64_t best = OFFER_NOTHING;
    for (const struct shard *shard = shards; shard < shards + shard_count; shard++) {
        int64_t offer = shard == except ? OFFER_NOTHING : offer_of(shard);
        best = MAX(best, offer);
    }
    if (best == OFFER_NOTHING || best >= OFFER_GARBAGE) return best;
    return best - candidates_tolerance(best + candidates_clock(now_ms));
}

static bool should_go_on(const struct shard *shard) { return mem_is_tight() && !shard->garbage.count; }

/* Returns how many of the victims it got through. In three passes, so that the cache misses overlap. */
static size_t take(struct call *c, const struct candidate *victims, size_t count) {
    struct popularity *popularity = &ledger_of(c->shard)->popularity;
    uint64_t hashes[CANDIDATES_KEPT_MAX];
    /* Whole, as the next new keys will be written there. */
    for (size_t i = 0; i < count; i++) pool_prefetch(&victims[i].db->keys.pool, victims[i].ref);
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_bytes(entry_key(db_entry_at(&victims[i].db->keys, victims[i].ref)));
        table_prefetch(&victims[i].db->keys.table, hashes[i]);
        popularity_prefetch_ghost(popularity, hashes[i]);
    }
    size_t done = 0;
    for (; done < count && should_go_on(c->shard); done++) {
        const struct entry *entry = pool_at_if_live(&victims[done].db->keys.pool, victims[done].ref);
        if (!entry) continue;
        struct key key = {entry_key(entry), hashes[done], victims[done].db, c};
        if (entry_expired(entry, c->expiry_ms)) {
            db_expire(&key);
            continue;
        }
        if (policy.ranking == RANK_BY_FREQUENCY) popularity_note_evicted(popularity, key.hash, entry->usage);
        db_evict(&key);
    }
    return done;
}

/* False if the shard should stop. */
static bool evict_round(struct call *c, int64_t bar) {
    struct shard *shard = c->shard;
    size_t eligible = candidates_in(shard);
    if (!eligible) {
        publish(shard, OFFER_NOTHING, c->now_ms);
        return false;
    }
    if (policy.ranking == RANK_BY_FREQUENCY) popularity_size_ghosts(&ledger_of(shard)->popularity, eligible);
    struct candidate best[CANDIDATES_KEPT_MAX];
    size_t count = candidates_draw(shard, eligible, c->now_ms, best), good = 0;
    if (!count) return true;
    int64_t clock = candidates_clock(c->now_ms);
    while (good < count && best[good].coldness - clock >= bar) good++;
    size_t done = take(c, best, good);
    publish(shard, best[MIN(done, count - 1)].coldness - clock, c->now_ms);
    return good > 0;
}

bool evict_some(struct call *c, int64_t end_us) {
    int64_t bar = bar_for(c->shard, c->now_ms);
    while (mem_is_tight()) {
        if (c->shard->garbage.count)
            chores_free_garbage(c->shard);
        else if (!evict_round(c, bar))
            return false;
        if (mem_is_tight() && clock_monotonic_us() >= end_us) break;
    }
    return true;
}

bool evict_regardless(struct call *c) {
    if (!c->shard->garbage.count) return evict_round(c, OFFER_NOTHING);
    chores_free_garbage(c->shard);
    return true;
}

static void offer_anew(struct shard *shard, int64_t now_ms) {
    publish(shard, candidates_in(shard) ? OFFER_UNKNOWN : OFFER_NOTHING, now_ms);
}

void evict_refresh_offer(struct shard *shard, int64_t now_ms) {
    const struct ledger *ledger = ledger_of(shard);
    int64_t offer = counter_get(&ledger->offer);
    /* Only a deadline can make a new key a better victim than the old ones. */
    bool may_be_beaten = policy.only_volatile && now_ms - ledger->offered_at_ms >= OFFER_LIFE_MS;
    if (offer == OFFER_NOTHING || (offer != OFFER_UNKNOWN && may_be_beaten)) offer_anew(shard, now_ms);
}

void evict_reset_offers(void) {
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        offer_anew(shard, 0);
        if (policy.ranking != RANK_BY_FREQUENCY) popularity_free(&ledger_of(shard)->popularity);
    }
}

bool evict_is_possible(void) {
    for (int i = 0; policy.ranking != RANK_NOTHING && i < shard_count; i++)
        if (offer_of(&shards[i]) != OFFER_NOTHING) return true;
    return false;
}

void evict_soon(int64_t now_ms) {
    int64_t bar = bar_for(NULL, now_ms);
    for (int i = 0; bar != OFFER_NOTHING && i < shard_count; i++)
        if (offer_of(&shards[i]) >= bar) chores_poke(&shards[i]);
}
