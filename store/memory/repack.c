#include "store/memory/repack.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/loop/busy_poll.h"
#include "store/keyspace/chores.h"
#include "store/memory/budget.h"
#include "store/memory/compact.h"
#include "store/memory/ledger.h"
#include "store/persist/capture.h"

enum {
    IDLE_HOLES_BYTES_MIN = 32 << 20,
    IDLE_HOLES_SHARE = 4, /* Of what is allocated, when the budget has room. */
    CHECK_INTERVAL_US = 2000,
    STEADY_CHECK_INTERVAL_US = 60000000,
    STEADY_WITHIN_BYTES = 1 << 20,
    EAGER_US = 250000,
    SURVEY_PAUSE_US = 100,
    VALUES_PER_VISIT = 64,
    BYTES_PER_VISIT = 128 << 10,
};

/* Every shard does each stage, and the last to finish starts the next. Some need the shard, and run as
 * chores. Others need its thread, whose heap they look at. */
enum stage { STAGE_NONE, STAGE_COMPACT, STAGE_SURVEY, STAGE_MOVE, STAGE_COLLECT };

static _Atomic enum stage stage;
static atomic_int shards_left;
static atomic_bool asked_again;
static atomic_size_t moved_bytes;
static atomic_size_t settled_holes; /* What moving cannot reclaim. */
static atomic_size_t holes_at_survey, allocated_at_survey;
static _Atomic int64_t checked_at_us, eager_until_us;

static void work_on_heap(struct signal *signal);

static size_t allocated_bytes(void) { return mem_used() + mem_in(MEM_SPARE); }

static void prepare_survey(void) {
    atomic_store(&allocated_at_survey, allocated_bytes());
    atomic_store(&holes_at_survey, holes_size());
    holes_reset_survey();
}

/* A round that moved little says nothing of what was freed after its survey. */
static void settle(void) {
    size_t holes = holes_size(), then = atomic_load(&allocated_at_survey), now = allocated_bytes();
    size_t freed_since = then - MIN(then, now), surveyed = atomic_load(&holes_at_survey);
    atomic_store(&settled_holes, MIN(holes - MIN(holes, freed_since), surveyed));
}

static void begin(enum stage next) {
    atomic_store(&stage, next);
    atomic_store(&shards_left, shard_count);
    if (next == STAGE_SURVEY) prepare_survey();
    for (int i = 0; i < shard_count; i++) {
        if (next == STAGE_SURVEY || next == STAGE_COLLECT) {
            ledgers[i].heap_work.run = work_on_heap;
            loop_signal(shards[i].loop, &ledgers[i].heap_work);
        } else {
            atomic_store(&ledgers[i].has_repack_work, true);
            chores_poke(&shards[i]);
        }
    }
}

void repack_expect_free_pages(void) {
    atomic_store(&eager_until_us, clock_monotonic_us() + EAGER_US);
    holes_return_eagerly(true);
}

static bool try_to_begin(enum stage first) {
    repack_expect_free_pages();
    if (!atomic_compare_exchange_strong(&stage, &(enum stage){STAGE_NONE}, first)) return false;
    begin(first);
    return true;
}

void repack_soon(void) {
    atomic_store(&asked_again, true);
    if (try_to_begin(STAGE_COMPACT)) atomic_store(&asked_again, false);
}

static void finish_stage(void) {
    if (atomic_fetch_sub(&shards_left, 1) > 1) return;
    if (stage != STAGE_COLLECT) return begin(stage + 1);
    if (atomic_exchange(&moved_bytes, 0) < budget_waste_allowed() / 16) settle();
    atomic_store(&stage, STAGE_NONE);
    if (atomic_load(&asked_again)) repack_soon();
}

/* A timer, since a signal would run again before any client is served. */
static void go_on_surveying(struct timer *pause) {
    struct ledger *ledger = CONTAINER_OF(pause, struct ledger, survey_pause);
    if (holes_survey_some(&ledger->survey)) return finish_stage();
    pause->fire = go_on_surveying;
    loop_set_timer(shards[ledger - ledgers].loop, pause, clock_monotonic_us() + SURVEY_PAUSE_US);
}

static void work_on_heap(struct signal *signal) {
    if (stage == STAGE_SURVEY)
        return go_on_surveying(&CONTAINER_OF(signal, struct ledger, heap_work)->survey_pause);
    mem_collect();
    finish_stage();
}

bool repack_is_running(void) { return stage != STAGE_NONE; }

/* Measuring takes system calls, which busy-poll mode makes only rarely while the use of memory is steady. */
static bool may_put_off_measuring(int64_t now_us) {
    static _Atomic int64_t used_then, measured_at_us;
    if (!busy_poll_idle_ms() || mem_is_tight()) return false;
    int64_t used = (int64_t)mem_used();
    if (llabs(used - used_then) < STEADY_WITHIN_BYTES && now_us - measured_at_us < STEADY_CHECK_INTERVAL_US)
        return true;
    used_then = used;
    measured_at_us = now_us;
    return false;
}

void repack_if_wasteful(void) {
    int64_t now_us = clock_monotonic_us(), last_us = atomic_load(&checked_at_us);
    if (now_us - last_us < CHECK_INTERVAL_US || repack_is_running() ||
        !atomic_compare_exchange_strong(&checked_at_us, &last_us, now_us) || may_put_off_measuring(now_us))
        return;
    size_t holes = holes_size(), settled = atomic_load(&settled_holes);
    if (holes < settled) atomic_store(&settled_holes, settled = holes);
    bool urgent = holes - settled > budget_waste_allowed() / 2 &&
                  budget_is_strained(holes - settled + mem_in(MEM_SPARE));
    if (urgent) holes_stop_huge_pages();
    if (urgent || holes - settled > MAX(mem_used() / IDLE_HOLES_SHARE, (size_t)IDLE_HOLES_BYTES_MIN))
        try_to_begin(STAGE_SURVEY);
    else if (now_us > atomic_load(&eager_until_us) && !budget_is_strained(mem_in(MEM_SPARE)))
        holes_return_eagerly(false);
}

static void move_value(struct mover *mover, struct entry *entry) {
    void *value = entry_value(entry);
    bool (*is_one_block)(const void *) = value_types[entry->kind].is_one_block;
    if (entry->kind == KIND_STRING)
        entry_set_value(entry, blob_move(mover, value));
    else if (is_one_block && !atomic_load(&capture_running) && is_one_block(value))
        entry_set_value(entry, mover_move(mover, value)); /* Not under a snapshot, which goes by addresses. */
}

/* A page can name megabytes of values, so it is taken in parts. */
static bool move_some(struct db *db, struct sweep *sweep) {
    struct pool *pool = &db->keys.pool;
    struct mover *mover = &ledger_of(db->shard)->mover;
    size_t until_bytes = mover->moved_bytes + BYTES_PER_VISIT;
    if (!sweep->page && !sweep->slot && !table_move_some(&db->keys.table, &sweep->table_cursor, mover))
        return false;
    if (!sweep->slot) pool_move_page(pool, sweep->page, mover);
    uint32_t first = sweep->page << POOL_SLOT_BITS;
    for (int seen = 0; db->keys.boxed_count && seen < VALUES_PER_VISIT && mover->moved_bytes < until_bytes;) {
        uint32_t ref = pool_next(pool, first + sweep->slot);
        if (ref == REF_NONE || ref >> POOL_SLOT_BITS != sweep->page) return true;
        sweep->slot = ref - first + 1;
        struct entry *entry = pool_at(pool, ref);
        if (!entry->boxed) continue;
        move_value(mover, entry);
        seen++;
    }
    return !db->keys.boxed_count;
}

static bool move_blocks(struct shard *shard, int64_t end_us) {
    struct ledger *ledger = ledger_of(shard);
    if (!sweep_advance(&ledger->repacking, shard, move_some, end_us)) return false;
    while (!mover_finish_some(&ledger->mover))
        if (clock_monotonic_us() >= end_us) return false;
    atomic_fetch_add(&moved_bytes, ledger->mover.moved_bytes);
    ledger->mover.moved_bytes = 0;
    return true;
}

bool repack_work(struct call *c, int64_t end_us) {
    struct ledger *ledger = ledger_of(c->shard);
    if (!atomic_load(&ledger->has_repack_work)) return false;
    bool done = stage == STAGE_COMPACT ? compact_fully(c->shard, &ledger->repacking, end_us)
                                       : move_blocks(c->shard, end_us);
    if (!done) return true;
    ledger->repacking = (struct sweep){0};
    atomic_store(&ledger->has_repack_work, false);
    finish_stage();
    return false;
}
CHORE(repack_work);
