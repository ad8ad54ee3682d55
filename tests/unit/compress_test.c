/* liblzf, which Redis has a copy of, is the judge of the format. */
#include "store/rdb/compress.h"

#include <lzf.h>

#include "core/memory/memory.h"
#include "tests/unit/seeded.h"

enum { ROUNDS = 6000, TEXT_MAX = 20000 };

/* Noise and repeats, near and far, in a block of exactly its size. */
static struct str random_text(void) {
    size_t len = 1 + random_below(random_below(8) ? 600 : TEXT_MAX), alphabet = 1 + random_below(256);
    char *text = malloc(len);
    for (size_t at = 0; at < len;) {
        size_t reach = 1UL << random_below(15);
        size_t distance = at && random_below(2) ? 1 + random_below(MIN(at, reach)) : 0;
        for (size_t left = 1 + random_below(1 << random_below(10)); left && at < len; left--, at++)
            text[at] = (char)(distance ? text[at - distance] : (char)random_below(alphabet));
    }
    return (struct str){text, len};
}

static void liblzf_reads_what_is_packed(void **state) {
    (void)state;
    static char back[TEXT_MAX];
    for (int round = 0; round < ROUNDS; round++) {
        struct str text = random_text();
        size_t most = 2 * text.len;
        char *codes = malloc(most + LZF_SLACK);
        size_t len = lzf_pack(text, codes, most);
        assert_int_equal(lzf_decompress(codes, (unsigned)len, back, TEXT_MAX), text.len);
        assert_memory_equal(back, text.ptr, text.len);
        assert_int_equal(lzf_pack(text, codes, len), len);
        most = random_below(len);
        codes = realloc(codes, most + LZF_SLACK);
        assert_int_equal(lzf_pack(text, codes, most), 0);
        free(codes);
        free((void *)text.ptr);
    }
}

static void unpacking_agrees_with_liblzf_on_sound_and_damaged_codes(void **state) {
    (void)state;
    static char expected[TEXT_MAX];
    for (int round = 0; round < ROUNDS; round++) {
        struct str text = random_text();
        /* liblzf looks at a run's next byte before it checks that there is one. */
        char *roomy = calloc(2 * text.len + 8, 1), *out = malloc(text.len + LZF_SLACK);
        size_t len = lzf_compress(text.ptr, (unsigned)text.len, roomy, 2 * (unsigned)text.len + 4);
        assert_true(len > 0);
        if (round % 3 == 1) roomy[random_below(len)] = (char)random_u64();
        if (round % 3 == 2) len = 1 + random_below(len);
        struct str codes = {mem_dup(roomy, len), len};

        bool sound = lzf_decompress(roomy, (unsigned)len, expected, (unsigned)text.len) == text.len;
        assert_true(sound || round % 3);
        assert_int_equal(lzf_unpack(codes, out, text.len), sound);
        assert_int_equal(lzf_unpacked_len(codes) == text.len, sound);
        if (sound) assert_memory_equal(out, expected, text.len);
        mem_free((void *)codes.ptr);
        free(out);
        free(roomy);
        free((void *)text.ptr);
    }
}

/* The search strides over the noise, so it notices the repeat late and goes far back for its start. */
static void a_repeat_that_is_found_late_is_packed_soundly(void **state) {
    (void)state;
    enum { HALF = 6000 };
    static char text[2 * HALF], codes[3 * HALF], back[2 * HALF];
    for (int round = 0; round < 200; round++) {
        size_t half = 1 + random_below(HALF);
        for (size_t i = 0; i < half; i++) text[i] = text[half + i] = (char)random_u64();
        size_t len = lzf_pack((struct str){text, 2 * half}, codes, sizeof codes - LZF_SLACK);
        assert_int_equal(lzf_decompress(codes, (unsigned)len, back, sizeof back), 2 * half);
        assert_memory_equal(back, text, 2 * half);
    }
}

static void repeats_take_little_room(void **state) {
    (void)state;
    char text[4000], codes[sizeof text + LZF_SLACK];
    for (size_t i = 0; i < sizeof text; i++) text[i] = "one, two, three, "[i % 17];
    assert_in_range(lzf_pack((struct str){text, sizeof text}, codes, sizeof text), 1, 80);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(liblzf_reads_what_is_packed),
        cmocka_unit_test(unpacking_agrees_with_liblzf_on_sound_and_damaged_codes),
        cmocka_unit_test(a_repeat_that_is_found_late_is_packed_soundly),
        cmocka_unit_test(repeats_take_little_room),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
