#include "store/persist/manifest.h"

#include "tests/unit/seeded.h"

/* Or each rewrite of the log would move the figure that maxmemory bounds. */
static void names_go_back_to_the_account_that_they_came_from(void **state) {
    (void)state;
    void *ballast = mem_alloc(4096); /* A sum below zero reads as zero. */
    size_t data = mem_in(MEM_DATA), buffers = mem_in(MEM_BUFFERS);
    struct manifest manifest = {0};
    struct buf why = {0};
    assert_true(manifest_parse(&manifest, STR("file log.7.incr.aof seq 7 type i\n"), &why));
    struct log_file next = manifest_next_file(&manifest, "log", false);
    assert_string_equal(next.name, "log.8.incr.aof");
    *VEC_PUSH(&manifest.files) = next;
    manifest_free(&manifest);
    assert_int_equal(mem_in(MEM_DATA), data);
    assert_int_equal(mem_in(MEM_BUFFERS), buffers);
    mem_free(ballast);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_go_back_to_the_account_that_they_came_from)};
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
