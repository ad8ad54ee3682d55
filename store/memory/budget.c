#include "store/memory/budget.h"

#include "core/base/clock.h"
#include "core/config/setting.h"
#include "core/host/topology.h"
#include "core/order/order.h"
#include "store/engine/desk.h"
#include "store/engine/rules.h"
#include "store/exec/stats.h"
#include "store/keyspace/chores.h"
#include "store/keyspace/custody.h"
#include "store/memory/compact.h"
#include "store/memory/evict.h"
#include "store/memory/ledger.h"
#include "store/memory/policy.h"
#include "store/memory/repack.h"

SETTING(
    maxmemory, .name = "maxmemory", .type = SETTING_BYTES, .min = 0, .max = INT64_MAX, .initial = "0",
    .flags = SETTING_LIVE, .apply = budget_apply,
    .doc = "The budget for data. 0 means none. Unless set, it is 80% of the cgroup's or the host's memory.");

SETTING(replica_ignore_maxmemory, .name = "replica-ignore-maxmemory", .alias = "slave-ignore-maxmemory",
        .type = SETTING_BOOL, .initial = "yes", .flags = SETTING_LIVE, .apply = budget_apply,
        .doc = "Whether a replica leaves eviction to its primary. With no, the two may come to differ.");

enum {
    DEFAULT_PERCENT = 80,
    PROGRAM_BYTES = 16 << 20,
    THREAD_BYTES = 2 << 20,
    OVERDRAFT_SHARE = 32, /* Of the limit. Beyond it, writes wait. */
    CEILING_SHARE = 8,    /* Beyond it, a write that is running already does not leave eviction to others. */
    OVERDRAFT_BYTES_MIN = 256 << 10,
    WASTE_SHARE = 32,
    WASTE_BYTES_MIN = 1 << 20,
    GRAIN_SHARE = 1024, /* How much of the limit all threads together may have left unpublished. */
    GRAIN_BYTES_MIN = 256,
    WRITE_SLICE_US = 200,
    CHANGES_PER_INSPECTION = 256,
};

static atomic_bool writers_wait, was_refusing;

size_t budget_limit(void) { return (size_t)setting_maxmemory.number; }

size_t budget_waste_allowed(void) { return MAX(budget_limit() / WASTE_SHARE, (size_t)WASTE_BYTES_MIN); }

bool budget_is_strained(size_t waste) {
    return budget_limit() && mem_data_estimate() + waste > budget_limit() + budget_waste_allowed();
}

static bool is_suspended(void) {
    return data_stands_still() || (custody.is_replica && setting_replica_ignore_maxmemory.number);
}

static bool may_evict(void) { return !is_suspended() && evict_is_possible(); }

bool budget_refuses(void) {
    return mem_is_tight() && !(rules_now() & 1U << RULE_LOADING) && !evict_is_possible();
}

bool budget_was_refusing(void) { return rules_now() & 1U << RULE_MEMORY && was_refusing; }

bool budget_could_hold(const struct call *c, uint64_t bytes) {
    if (bytes <= OVERDRAFT_BYTES_MIN || c->caller->replays) return true;
    size_t limit = budget_limit() ? budget_limit() : topology_memory_bytes();
    return bytes + (budget_limit() && evict_is_possible() ? 0 : mem_data_estimate()) <= limit;
}

static bool is_past_limit_by(size_t share) {
    size_t excess = MAX(budget_limit() / share, (size_t)OVERDRAFT_BYTES_MIN);
    return mem_is_tight() && mem_data_estimate() > budget_limit() + excess;
}

static bool is_overdrawn(void) { return is_past_limit_by(OVERDRAFT_SHARE) && may_evict(); }

/* Threads may put it in force and lift it in the wrong order, so it looks for itself. */
ADMISSION_RULE(RULE_MEMORY) {
    if (!(flags & CMD_DENYOOM)) return RULING_ALLOW;
    mem_publish();
    if (budget_refuses()) {
        buf_printf(why, ERR_OUT_OF_MEMORY);
        return RULING_REFUSE;
    }
    if (!is_overdrawn()) return RULING_ALLOW;
    /* A slice of chores follows on some shard, and its review sees this. */
    atomic_store(&writers_wait, true);
    chores_poke(&shards[step->caller->desk->sender.index]);
    return RULING_WAIT;
}

static NOINLINE void react(int64_t now_ms) {
    mem_publish();
    bool overdrawn = is_overdrawn();
    bool refuses = budget_refuses();
    if (was_refusing != refuses) was_refusing = refuses;
    rule_enforce(RULE_MEMORY, overdrawn || refuses);
    if (!overdrawn && atomic_load(&writers_wait) && atomic_exchange(&writers_wait, false))
        desks_wake_sleepers();
    if (mem_is_tight() && may_evict()) evict_soon(now_ms);
}

void budget_review(struct shard *shard, int64_t now_ms) {
    struct ledger *ledger = ledger_of(shard);
    int64_t changes = counter_get(&shard->stats->totals[STAT_CHANGES]);
    if (policy.ranking != RANK_NOTHING) evict_refresh_offer(shard, now_ms);
    if (changes - ledger->changes_at_inspection >= CHANGES_PER_INSPECTION) {
        ledger->changes_at_inspection = changes;
        compact_if_wasteful(shard);
        repack_if_wasteful();
    }
    if (UNLIKELY(mem_is_tight() || rules_now() & 1U << RULE_MEMORY || atomic_load(&writers_wait)))
        react(now_ms);
}

void budget_inspect(void) {
    mem_publish_all();
    if (mem_is_tight() && may_evict()) evict_soon(order_time_ms());
    repack_if_wasteful();
}

/* Earlier steps have written to them, and none is reviewed before the last. */
static void refresh_offers_in_hand(const struct call *c) {
    evict_refresh_offer(c->shard, c->now_ms);
    for (int i = 0; c->meeting && i < c->meeting->member_count; i++)
        evict_refresh_offer(&shards[c->meeting->members[i]], c->now_ms);
}

static bool evict_in_hand(struct call *c, int64_t end_us) {
    bool goes_on = evict_some(c, end_us);
    for (int i = 0; !goes_on && c->meeting && i < c->meeting->member_count; i++) {
        struct call on_shard = *c;
        on_shard.shard = &shards[c->meeting->members[i]];
        goes_on = on_shard.shard != c->shard && evict_some(&on_shard, end_us);
        c->followed_up |= on_shard.followed_up;
    }
    return goes_on;
}

static bool may_grow(const struct step *step) {
    const struct command *command = step->command;
    for (size_t i = 0; command->flags & CMD_COMMITS && i < step->bundle->child_count; i++)
        if (may_grow(&step->bundle->children[i])) return true;
    return command->flags & CMD_DENYOOM || (command->flags & CMD_MAY_WRITE && command->acl & ACL_SCRIPTING);
}

/* Shards run side by side, so a refusal here may hit a write that came before the ones that took the
 * memory. Admission refuses in order, and this is only for what one batch can do beyond that. If any
 * key may be evicted, so may what the batch has added, though its shard may not have said so yet. */
bool budget_is_spent(void) {
    return (policy.ranking == RANK_NOTHING || policy.only_volatile) && is_past_limit_by(OVERDRAFT_SHARE) &&
           budget_refuses();
}

static void evict_before_write(struct call *c) {
    if (c->gave_up_evicting && !is_past_limit_by(CEILING_SHARE)) return;
    int64_t end_us = clock_monotonic_us() + WRITE_SLICE_US;
    c->gave_up_evicting = !evict_in_hand(c, end_us);
    /* The shard with better victims may not run until this batch has ended. */
    while (c->gave_up_evicting && is_past_limit_by(CEILING_SHARE) && evict_regardless(c) &&
           clock_monotonic_us() < end_us)
        continue;
    compact_keep_pace(c->shard, end_us);
    repack_if_wasteful();
    repack_work(c, end_us);
}

bool budget_make_room(struct call *c) {
    if (!may_grow(c->step) || c->caller->replays) return true;
    if (policy.ranking != RANK_NOTHING) {
        refresh_offers_in_hand(c);
        if (!is_suspended()) evict_before_write(c);
    }
    if (c->command->flags & CMD_DENYOOM) return !budget_is_spent();
    /* A script asks the rules itself, and cannot wait for the review after its batch. */
    if (!(c->command->flags & CMD_COMMITS) || c->step->bundle->everything) react(c->now_ms);
    return true;
}

/* If more is left to do, the review that follows asks for another slice. */
static bool evict_chore(struct call *c, int64_t end_us) {
    if (mem_is_tight() && policy.ranking != RANK_NOTHING && !is_suspended()) evict_some(c, end_us);
    return false;
}
CHORE(evict_chore);

static void watch_limit(void) {
    size_t limit = budget_limit() ? budget_limit() : INT64_MAX;
    size_t grain = MAX(limit / GRAIN_SHARE / (size_t)shard_count, (size_t)GRAIN_BYTES_MIN);
    grain = MIN(grain, (size_t)MEM_GRAIN_MAX);
    mem_watch(limit - MIN(limit, grain * (size_t)shard_count), grain);
    evict_reset_offers();
}

bool budget_apply(struct buf *why) {
    (void)why;
    watch_limit();
    if (budget_is_strained(0)) repack_expect_free_pages();
    react(order_time_ms());
    return true;
}

/* In a small container the program and its threads need more than the share that is left for them. */
static int64_t default_limit(void) {
    int64_t memory = (int64_t)topology_memory_bytes();
    int64_t left = memory - PROGRAM_BYTES - (int64_t)shard_count * THREAD_BYTES;
    return MIN(memory / 100 * DEFAULT_PERCENT, MAX(left, memory / 8));
}

void budget_init(void) {
    setting_set_default(&setting_maxmemory, INT_STR(default_limit()));
    ledgers_init();
    watch_limit();
}
