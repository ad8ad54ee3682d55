#include "store/persist/log_reader.h"

#include "core/memory/memory.h"
#include "store/persist/frame.h"
#include "tests/unit/seeded.h"

enum { SECTOR = 512, SECTORS = 6, FRAMES_MAX = SECTORS * SECTOR / FRAME_HEADER_LEN };

#define COMMAND_TEXT "*2\r\n$4\r\nINCR\r\n$1\r\nk\r\n"

/* Only its first frame has been synced. */
struct sample_log {
    struct buf file;
    size_t ends[FRAMES_MAX], frames;
};

/* A comment of random length makes commands begin anywhere in a sector. */
static void add_frame(struct sample_log *log, size_t padding, uint64_t commands) {
    size_t offset = log->file.len;
    buf_printf(&log->file, "%*s#%*s\r\n", FRAME_HEADER_LEN, "", (int)padding, "");
    while (commands--) buf_append(&log->file, STR(COMMAND_TEXT));
    frame_seal(log->file.ptr + offset, log->file.len - offset, offset, log->ends[0]);
    log->ends[log->frames++] = log->file.len;
}

static void check_survivor(const struct sample_log *log, struct str survivor) {
    size_t intact = 0, whole_len = 0;
    while (intact < survivor.len && survivor.ptr[intact] == log->file.ptr[intact]) intact++;
    for (size_t i = 0; i < log->frames && log->ends[i] <= intact; i++) whole_len = log->ends[i];

    struct log_survey survey = log_survey(survivor, 0);
    assert_int_equal(survey.whole_len, whole_len);
    assert_int_equal(survey.verdict, whole_len == survivor.len ? LOG_SOUND : LOG_TORN);
}

static void any_loss_of_unsynced_sectors_leaves_the_frames_before_it(void **state) {
    (void)state;
    for (size_t shift = 0; shift < SECTOR; shift++) {
        struct sample_log log = {0};
        add_frame(&log, shift, 1);
        /* One sector long, so that the next header too begins at every place in a sector. */
        add_frame(&log, SECTOR - (FRAME_HEADER_LEN + strlen("#\r\n" COMMAND_TEXT)), 1);
        while (log.file.len < (SECTORS - 1) * SECTOR) add_frame(&log, random_below(30), random_below(20));
        size_t len = log.file.len, synced = log.ends[0];

        for (unsigned lost = 0; lost < 1U << SECTORS; lost++) {
            char *survivor = mem_dup(log.file.ptr, len);
            for (size_t at = synced; at < len; at++)
                if (lost >> (at / SECTOR) & 1) survivor[at] = 0;
            check_survivor(&log, (struct str){survivor, len});
            check_survivor(&log, (struct str){survivor, synced + random_below(len - synced)});
            mem_free(survivor);
        }
        buf_free(&log.file);
    }
}

/* The kernel may have written a sector back after any write to it, and none after that. */
static void a_sector_may_hold_any_earlier_state(void **state) {
    (void)state;
    for (int round = 0; round < 20000; round++) {
        struct sample_log log = {0};
        while (log.file.len < (SECTORS - 1) * SECTOR) add_frame(&log, random_below(30), random_below(12));
        char *survivor = mem_dup(log.file.ptr, log.file.len);
        for (size_t start = 0; start < log.file.len; start += SECTOR) {
            size_t written = random_below(2) ? log.file.len : log.ends[random_below(log.frames)];
            for (size_t at = MAX(start, written); at < MIN(start + SECTOR, log.file.len); at++)
                survivor[at] = 0;
        }
        check_survivor(&log, (struct str){survivor, log.file.len});
        mem_free(survivor);
        buf_free(&log.file);
    }
}

static void any_changed_byte_of_a_synced_frame_is_damage(void **state) {
    (void)state;
    struct sample_log log = {0};
    add_frame(&log, 0, 2);
    add_frame(&log, 0, 2);
    for (size_t at = 0; at < log.ends[0]; at++) {
        for (int change = 1; change < 256; change++) {
            log.file.ptr[at] = (char)(log.file.ptr[at] ^ change);
            struct log_survey survey = log_survey(buf_str(&log.file), 0);
            assert_int_equal(survey.verdict, LOG_DAMAGED);
            log.file.ptr[at] = (char)(log.file.ptr[at] ^ change);
        }
    }
    buf_free(&log.file);
}

/* Redis writes these with aof-timestamp-enabled. */
static void a_comment_never_hides_a_lost_sector(void **state) {
    (void)state;
    for (size_t shift = 0; shift < SECTOR - strlen("#\r\n#TS:1800000000\r\n"); shift++) {
        struct buf file = {0};
        buf_printf(&file, "#%*s\r\n", (int)shift, "");
        while (file.len < 3 * SECTOR) buf_append(&file, STR("#TS:1800000000\r\n" COMMAND_TEXT));
        memset(file.ptr + SECTOR, 0, SECTOR);
        struct log_survey survey = log_survey(buf_str(&file), 0);
        assert_int_not_equal(survey.verdict, LOG_SOUND);
        assert_in_range(survey.whole_len, 0, SECTOR);
        assert_int_not_equal(log_survey(str_head(buf_str(&file), 2 * SECTOR), 0).verdict, LOG_DAMAGED);
        buf_free(&file);
    }
}

static void any_flipped_bit_of_the_last_frame_is_damage(void **state) {
    (void)state;
    struct sample_log log = {0};
    add_frame(&log, 0, 2);
    add_frame(&log, 0, 8);
    for (size_t at = log.ends[0]; at < log.ends[1]; at++) {
        for (int bit = 1; bit < 256; bit *= 2) {
            log.file.ptr[at] = (char)(log.file.ptr[at] ^ bit);
            assert_int_equal(log_survey(buf_str(&log.file), 0).verdict, LOG_DAMAGED);
            log.file.ptr[at] = (char)(log.file.ptr[at] ^ bit);
        }
    }
    buf_free(&log.file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_loss_of_unsynced_sectors_leaves_the_frames_before_it),
        cmocka_unit_test(a_sector_may_hold_any_earlier_state),
        cmocka_unit_test(any_changed_byte_of_a_synced_frame_is_damage),
        cmocka_unit_test(a_comment_never_hides_a_lost_sector),
        cmocka_unit_test(any_flipped_bit_of_the_last_frame_is_damage),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
