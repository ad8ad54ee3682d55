#include <pthread.h>

#include "core/memory/blob.h"
#include "core/memory/holes.h"
#include "core/memory/pool.h"
#include "store/exec/stats.h"
#include "store/keyspace/chores.h"
#include "tests/unit/seeded.h"

static void a_blob_is_data_only_while_it_is_kept(void **state) {
    (void)state;
    size_t data = mem_in(MEM_DATA), buffers = mem_in(MEM_BUFFERS);
    struct blob *blob = blob_borrow(blob_new(5000));
    size_t size = mem_size(blob);
    assert_int_equal(mem_in(MEM_DATA), data + size);
    blob_release(blob);
    assert_int_equal(mem_in(MEM_DATA), data);
    assert_int_equal(mem_in(MEM_BUFFERS), buffers + size);
    blob_return(blob_hold(blob));
    assert_int_equal(mem_in(MEM_DATA), data + size);
    blob_release(blob_borrow(blob));
    blob_return(blob);
    assert_int_equal(mem_in(MEM_DATA), data);
    assert_int_equal(mem_in(MEM_BUFFERS), buffers);
}

static void only_data_makes_memory_tight(void **state) {
    (void)state;
    mem_watch(mem_in(MEM_DATA) + 100000, 1000);
    void *buffer = mem_realloc_buffer(NULL, 200000);
    assert_false(mem_is_tight());
    void *data = mem_alloc(200000);
    assert_true(mem_is_tight());
    mem_free(data);
    assert_false(mem_is_tight());
    mem_free_buffer(buffer);
    mem_watch(INT64_MAX, MEM_GRAIN_MAX);
}

static void *allocate_less_than_a_grain(void *unused) {
    (void)unused;
    return mem_alloc(MEM_GRAIN_MAX / 2);
}

static void a_new_mark_counts_what_idle_threads_hold_back(void **state) {
    (void)state;
    pthread_t thread;
    void *data;
    assert_int_equal(pthread_create(&thread, NULL, allocate_less_than_a_grain, NULL), 0);
    pthread_join(thread, &data);
    mem_watch(mem_in(MEM_DATA) - 1, 1000);
    assert_true(mem_is_tight());
    mem_free(data);
    mem_watch(INT64_MAX, MEM_GRAIN_MAX);
}

enum { RECORDS = 100000 };

static uint32_t number_in(const struct pool *pool, uint32_t ref) {
    uint32_t number;
    memcpy(&number, (char *)pool_at(pool, ref) + 1, sizeof number);
    return number;
}

static size_t evacuate_pages(struct pool *pool, uint32_t *refs) {
    size_t moved = 0;
    for (uint32_t page = 0; page < pool->pages.count; page++) {
        uint32_t from[POOL_PAGE_SLOTS], to[POOL_PAGE_SLOTS];
        size_t count = pool_page_can_go(pool, page, 100) ? pool_evacuate(pool, page, from, to) : 0;
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(refs[number_in(pool, to[i])], from[i]);
            refs[number_in(pool, to[i])] = to[i];
        }
        moved += count;
    }
    return moved;
}

static void evacuation_reclaims_spare_slots_and_keeps_records(void **state) {
    (void)state;
    static const size_t sizes[] = {8, 50, 300, POOL_INLINE_MAX + 1};
    static uint32_t refs[RECORDS];
    size_t data = mem_in(MEM_DATA);
    struct pool pool = {.is_compacted = true};
    for (uint32_t i = 0; i < RECORDS; i++) {
        refs[i] = pool_alloc(&pool, sizes[random_below(ARRAY_LEN(sizes))]);
        memcpy(mempcpy(pool_at(&pool, refs[i]), "x", 1), &i, sizeof i);
    }
    for (uint32_t i = 0; i < RECORDS; i++)
        if (i % 5) pool_free(&pool, refs[i]);
    size_t spare = pool.spare_bytes;
    assert_int_equal(mem_in(MEM_SPARE), spare);

    while (evacuate_pages(&pool, refs)) continue;
    assert_in_range(pool.spare_bytes, 0, spare / 20);
    for (uint32_t i = 0; i < RECORDS; i += 5) assert_int_equal(number_in(&pool, refs[i]), i);
    while (!pool_free_some(&pool, NULL, NULL)) continue;
    assert_int_equal(mem_in(MEM_SPARE), 0);
    assert_int_equal(mem_in(MEM_DATA), data);
}

static void moving_blocks_gives_sparse_pages_back(void **state) {
    (void)state;
    enum { BLOCKS = 20000, SIZE = 3000 };
    static uint32_t *blocks[BLOCKS];
    holes_return_eagerly(true);
    for (uint32_t i = 0; i < BLOCKS; i++) *(blocks[i] = memset(mem_alloc(SIZE), 1, SIZE)) = i;
    for (uint32_t i = 0; i < BLOCKS; i++)
        if (i % 4) mem_free(blocks[i]);
    size_t used = mem_used(), resident = mem_resident();

    struct mover mover = {0};
    holes_reset_survey();
    for (struct survey *survey = NULL; !holes_survey_some(&survey);) continue;
    for (uint32_t i = 0; i < BLOCKS; i += 4) blocks[i] = mover_move(&mover, blocks[i]);
    while (!mover_finish_some(&mover)) continue;
    mem_collect();
    assert_int_equal(mem_used(), used);
#ifdef GYRE_SYSTEM_MALLOC
    (void)resident;
#else
    assert_in_range(mem_resident(), 0, resident - (size_t)BLOCKS * SIZE * 6 / 10);
#endif
    for (uint32_t i = 0; i < BLOCKS; i += 4) {
        assert_int_equal(*blocks[i], i);
        mem_free(blocks[i]);
    }
}

struct slow_garbage {
    struct shard shard;
    int slices;
};

static bool free_in_three_slices(void *item) {
    struct slow_garbage *garbage = item;
    if (garbage->slices) assert_int_equal(counter_get(&garbage->shard.garbage_count), 1);
    return ++garbage->slices == 3;
}

/* Eviction and INFO read the count from other threads, at any moment. */
static void garbage_is_counted_while_it_is_being_freed(void **state) {
    (void)state;
    static struct stats stats;
    struct slow_garbage garbage = {{.stats = &stats}};
    chores_dispose(&garbage.shard, free_in_three_slices, &garbage);
    while (garbage.shard.garbage.count) chores_free_garbage(&garbage.shard);
    assert_int_equal(garbage.slices, 3);
    assert_int_equal(counter_get(&garbage.shard.garbage_count), 0);
    assert_int_equal(counter_get(&stats.totals[STAT_FREED_IN_SLICES]), 1);
    VEC_FREE(&garbage.shard.garbage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blob_is_data_only_while_it_is_kept),
        cmocka_unit_test(only_data_makes_memory_tight),
        cmocka_unit_test(a_new_mark_counts_what_idle_threads_hold_back),
        cmocka_unit_test(evacuation_reclaims_spare_slots_and_keeps_records),
        cmocka_unit_test(moving_blocks_gives_sparse_pages_back),
        cmocka_unit_test(garbage_is_counted_while_it_is_being_freed),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
