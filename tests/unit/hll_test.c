#include "store/types/hll.h"

#include <math.h>

#include "store/types/hll_dense.h"
#include "tests/unit/seeded.h"

static struct hll editable(struct str sketch, size_t sparse_len_max) {
    return (struct hll){memcpy(malloc(hll_room_for(sketch)), sketch.ptr, sketch.len), sketch.len,
                        sparse_len_max};
}

static void assert_holds(const struct hll *hll, const struct hll_registers *model) {
    struct hll_registers decoded = {0};
    uint64_t count;
    assert_true(hll_is_sketch(hll_str(hll)));
    assert_true(hll_merge_into(&decoded, hll_str(hll)));
    assert_memory_equal(&decoded, model, sizeof decoded);
    assert_true(hll_count(hll_str(hll), &count));
    assert_int_equal(count, hll_count_registers(model));
}

/* A narrow spread crowds the registers, so that runs split and join. */
static void add_random_samples(struct hll *hll, struct hll_registers *model, int samples) {
    uint64_t spread = HLL_REGISTERS >> random_below(8), start = random_below(HLL_REGISTERS - spread + 1);
    uint64_t ranks = 1 + random_below(random_below(4) ? 3 : 51);
    for (int i = 0; i < samples; i++) {
        struct hll_sample sample = {(uint16_t)(start + random_below(spread)),
                                    (uint8_t)(1 + random_below(ranks))};
        bool raises = sample.rank > model->ranks[sample.index];
        if (raises) model->ranks[sample.index] = sample.rank;
        assert_int_equal(hll_add(hll, sample), raises ? HLL_CHANGED : HLL_UNCHANGED);
    }
}

static void both_forms_hold_the_highest_ranks(void **state) {
    (void)state;
    for (int round = 0; round < 300; round++) {
        struct hll_registers model = {0}, other_model = {0};
        struct hll hll = editable(hll_empty(), 20 + random_below(6000)),
                   other = editable(hll_empty(), SIZE_MAX / 2);
        for (int step = 0; step < 6; step++) {
            add_random_samples(&hll, &model, 1 << 2 * step);
            assert_holds(&hll, &model);
            assert_true(hll_is_dense(hll_str(&hll)) || hll.len <= hll.sparse_len_max);
        }
        add_random_samples(&other, &other_model, 500);
        assert_true(hll_merge_into(&other_model, hll_str(&hll)));
        hll_raise_to(&other, &other_model);
        assert_holds(&other, &other_model);
        free(hll.bytes);
        free(other.bytes);
    }
}

static void a_tally_has_the_zeros_and_the_sum_of_its_registers(void **state) {
    (void)state;
    for (int round = 0; round < 200; round++) {
        struct hll_registers registers;
        uint64_t lowest = random_below(2) * random_below(HLL_RANKS),
                 spread = 1 + random_below(HLL_RANKS - lowest);
        uint32_t histogram[HLL_RANKS] = {0}, zeros = 0;
        unsigned __int128 expected = 0, sum = 0;
        for (size_t i = 0; i < HLL_REGISTERS; i++) {
            registers.ranks[i] = (uint8_t)(lowest + random_below(spread));
            zeros += !registers.ranks[i];
            expected += 1ULL << (HLL_RANKS - 1 - registers.ranks[i]);
        }
        hll_tally_registers(histogram, &registers);
        for (int rank = 0; rank < HLL_RANKS; rank++) sum = 2 * sum + histogram[rank];
        assert_int_equal(histogram[0], zeros);
        assert_true(sum == expected);
    }
}

static void estimates_stay_within_five_standard_errors(void **state) {
    (void)state;
    struct hll hll = editable(hll_empty(), 3000);
    uint64_t element = random_u64(), count;
    for (uint64_t added = 1, checkpoint = 1; added <= 5000000; added++, element++) {
        hll_add(&hll, hll_sample_of((struct str){(const char *)&element, sizeof element}));
        if (added < checkpoint) continue;
        checkpoint *= 3;
        assert_true(hll_count(hll_str(&hll), &count));
        assert_true(fabs((double)count - (double)added) <= 1 + 5 * 0.0081 * (double)added);
    }
    free(hll.bytes);
}

static void damage_is_reported_or_harmless(void **state) {
    (void)state;
    int reported = 0;
    for (int round = 0; round < 3000; round++) {
        struct hll_registers registers = {0};
        struct hll sound = editable(hll_empty(), 3000);
        add_random_samples(&sound, &registers, (int)random_below(200));
        sound.bytes[HLL_HEADER_LEN + random_below(sound.len - HLL_HEADER_LEN)] = (char)random_u64();
        if (!hll_is_dense(hll_str(&sound))) sound.len -= random_below(2);

        struct hll hll = editable(hll_str(&sound), 3000);
        uint64_t count;
        bool counted = hll_count(hll_str(&hll), &count);
        assert_int_equal(hll_merge_into(&registers, hll_str(&hll)), counted);
        for (int i = 0; i < 50; i++) {
            struct hll_sample sample = {(uint16_t)random_below(HLL_REGISTERS),
                                        (uint8_t)(1 + random_below(33))};
            assert_true(hll_add(&hll, sample) != HLL_DAMAGED || !counted);
        }
        reported += !counted;
        free(sound.bytes);
        free(hll.bytes);
    }
    assert_true(reported > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_forms_hold_the_highest_ranks),
                                       cmocka_unit_test(a_tally_has_the_zeros_and_the_sum_of_its_registers),
                                       cmocka_unit_test(estimates_stay_within_five_standard_errors),
                                       cmocka_unit_test(damage_is_reported_or_harmless)};
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
