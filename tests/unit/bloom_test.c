#include "tests/unit/seeded.h"

#include <math.h>

#include "core/memory/memory.h"
#include "store/types/bloom/header.h"

#define STRANGERS (UINT64_C(1) << 40)

static struct bloom_hash hash_of(const struct bloom *bloom, uint64_t number) {
    uint64_t item[] = {hash_seed, number};
    return bloom_hash_of(bloom, (struct str){(const char *)item, sizeof item});
}

/* Shows it the numbers from `first` up, until it has taken `count` and is full. Returns the next number. */
static uint64_t fill(struct bloom *bloom, uint64_t capacity, uint64_t count, uint64_t first) {
    assert_true(bloom_grow(bloom, bloom_plan_layer(bloom, capacity)));
    uint64_t number = first;
    for (uint64_t taken = 0; taken < count || !bloom_is_full(bloom); number++) {
        if (bloom_contains(bloom, hash_of(bloom, number))) continue;
        if (bloom_is_full(bloom))
            assert_true(bloom_grow(bloom, bloom_plan_layer(bloom, capacity *= bloom->expansion)));
        bloom_insert(bloom, hash_of(bloom, number));
        taken++;
    }
    return number;
}

/* GYRE_BLOOM_HITS=4000 measures even the lowest rate to about 3%, as docs/bloom-filters.md has them. */
static double hits_wanted(void) {
    const char *given = getenv("GYRE_BLOOM_HITS");
    return given ? strtod(given, NULL) : 2000;
}

static void check_rate(double rate, uint32_t expansion, uint64_t capacity, uint64_t count, int filters) {
    double trials_max = hits_wanted() > 2000 ? 1e9 : 3e6;
    uint64_t trials = (uint64_t)fmin(hits_wanted() / rate, trials_max) / (uint64_t)filters, hits = 0,
             next = 0;
    struct bloom_totals totals = {0};
    for (int i = 0; i < filters; i++) {
        struct bloom *bloom = bloom_new(rate, expansion);
        uint64_t first = next;
        next = fill(bloom, capacity, count, first);
        for (uint64_t number = first; number < next; number++)
            if (!bloom_contains(bloom, hash_of(bloom, number))) fail_msg("a false negative");
        for (uint64_t trial = 0; trial < trials; trial++)
            hits += bloom_contains(bloom, hash_of(bloom, STRANGERS + trial));
        totals = bloom_totals(bloom);
        bloom_free(bloom);
    }
    double allowed = rate * (double)trials * filters;
    print_message("asked %g, expansion %u, %llu items: %.2f of that, %.1f bits an item\n", rate, expansion,
                  (unsigned long long)totals.count, (double)hits / allowed,
                  (double)totals.bytes * 8 / (double)totals.count);
    /* A few hits cannot show a rate, only rule out a far higher one. */
    assert_true((double)hits <= allowed + (allowed < 2000 ? 4 * sqrt(allowed) : 0));
}

static const double rates[] = {0.25, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6};

static void a_full_filter_keeps_its_rate(void **state) {
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(rates); i++) check_rate(rates[i], 0, 200000, 0, 1);
}

static void a_grown_filter_keeps_its_rate(void **state) {
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(rates); i++) check_rate(rates[i], 2, 1000, 60000, 1);
    check_rate(0.01, 1, 300, 9000, 3);
}

static void small_filters_keep_their_rate(void **state) {
    (void)state;
    for (size_t i = 0; i < 5; i++)
        for (uint64_t capacity = 1; capacity <= 1000; capacity *= 10)
            check_rate(rates[i], 0, capacity, 0, 100);
}

static void it_takes_little_more_than_an_unblocked_filter(void **state) {
    (void)state;
    for (int step = 0; step < 190; step++) {
        double rate = 0.25 * pow(0.7, step);
        double bits = (double)bloom_geometry_bytes(bloom_geometry_for(1000000, rate)) * 8 / 1000000;
        if (bits > -log(rate) / (M_LN2 * M_LN2) * 1.3) fail_msg("%.1f bits an item for %g", bits, rate);
    }
    assert_int_equal(bloom_geometry_for(1000000, 1e-3).probes, 1);
    assert_true(bloom_geometry_for(1, 0).probes > 0);
}

/* Saved filters and logs depend on this number. */
static void sizes_and_bits_never_change(void **state) {
    (void)state;
    uint64_t digest = 0;
    for (size_t i = 0; i < ARRAY_LEN(rates); i++) {
        struct bloom *bloom = bloom_new(rates[i], 2);
        for (uint64_t capacity = 500, number = 0; capacity <= 2000; capacity *= 2) {
            assert_true(bloom_grow(bloom, bloom_plan_layer(bloom, capacity)));
            for (; !bloom_is_full(bloom); number++)
                bloom_insert(bloom, bloom_hash_of(bloom, (struct str){(const char *)&number, sizeof number}));
        }
        for (uint32_t piece = 0; piece < bloom_piece_count(bloom); piece++)
            digest =
                XXH3_64bits_withSeed(bloom_piece(bloom, piece).ptr, bloom_piece(bloom, piece).len, digest);
        bloom_free(bloom);
    }
    assert_int_equal(digest, 0x122c36f435ed1e81);
}

static void a_large_filter_is_copied_and_freed_in_pieces(void **state) {
    (void)state;
    size_t used = mem_used(), slices = 1;
    struct bloom *bloom = bloom_new(0.01, 30000);
    uint64_t end = fill(bloom, 1000, 0, 0);
    assert_true(bloom_grow(bloom, bloom_plan_layer(bloom, 30000000)));
    bloom_insert(bloom, hash_of(bloom, end++));
    struct bloom *copy = bloom_copy(bloom);
    while (!bloom_free_some(bloom)) slices++;
    assert_true(slices > 50);
    for (uint64_t number = 0; number < end; number++)
        assert_true(bloom_contains(copy, hash_of(copy, number)));
    assert_int_equal(bloom_totals(copy).count, 1001);
    assert_false(bloom_grow(copy, bloom_plan_layer(copy, UINT64_C(1) << 58)));
    bloom_free(copy);
    assert_int_equal(mem_used(), used);
}

/* With its checksum mended, a changed header is refused or gives a filter that works. */
static void any_header_is_safe_to_load(void **state) {
    (void)state;
    struct bloom *bloom = bloom_new(0.01, 2);
    fill(bloom, 10, 30, 0);
    struct buf header = {0};
    bloom_write_header(bloom, &header);
    size_t body_len = header.len - sizeof(uint64_t), refused = 0;
    for (size_t len = 0; len < header.len; len++)
        assert_false(bloom_check_header((struct str){header.ptr, len}));
    for (size_t bit = 0; bit < body_len * 8; bit++) {
        char *changed = mem_dup(header.ptr, header.len);
        struct str text = {changed, header.len};
        changed[bit / 8] = (char)(changed[bit / 8] ^ 1 << bit % 8);
        assert_false(bloom_check_header(text));
        memcpy(changed + body_len, &(uint64_t){XXH3_64bits(changed, body_len)}, sizeof(uint64_t));
        uint64_t bytes = bloom_check_header(text);
        refused += !bytes;
        if (bytes && bytes < 1 << 24) {
            struct bloom *loaded = bloom_of_header(text);
            bloom_insert(loaded, hash_of(loaded, bit));
            assert_true(bloom_contains(loaded, hash_of(loaded, bit)));
            bloom_free(loaded);
        }
        mem_free(changed);
    }
    assert_true(refused > 300);
    buf_free(&header);
    bloom_free(bloom);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_filter_keeps_its_rate),
        cmocka_unit_test(a_grown_filter_keeps_its_rate),
        cmocka_unit_test(small_filters_keep_their_rate),
        cmocka_unit_test(it_takes_little_more_than_an_unblocked_filter),
        cmocka_unit_test(sizes_and_bits_never_change),
        cmocka_unit_test(a_large_filter_is_copied_and_freed_in_pieces),
        cmocka_unit_test(any_header_is_safe_to_load),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
