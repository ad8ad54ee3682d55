#include "store/types/set/algebra.h"

#include <stdlib.h>

#include "core/memory/memory.h"

static int by_size(const void *a, const void *b) {
    size_t first = set_count(*(const struct set *const *)a),
           second = set_count(*(const struct set *const *)b);
    return (first > second) - (first < second);
}

static int by_size_descending(const void *a, const void *b) { return by_size(b, a); }

void set_sieve_intersection(struct set_sieve *sieve, const struct set **sets, size_t count) {
    qsort((void *)sets, count, sizeof(void *), by_size);
    *sieve = (struct set_sieve){.others = sets + 1, .other_count = count - 1, .keeps_shared = true};
    set_iter_start(&sieve->source, sets[0]);
}

void set_sieve_difference(struct set_sieve *sieve, const struct set **sets, size_t count) {
    /* The largest is the likeliest to settle a member's fate. */
    qsort((void *)(sets + 1), count - 1, sizeof(void *), by_size_descending);
    while (count > 1 && !sets[count - 1]) count--;
    *sieve = (struct set_sieve){.others = sets + 1, .other_count = count - 1};
    set_iter_start(&sieve->source, sets[0]);
    for (size_t i = 1; i < count; i++)
        if (sets[i] == sets[0]) set_iter_start(&sieve->source, NULL);
}

static size_t sift(const struct set_sieve *sieve, struct packed_item *items, size_t count) {
    for (size_t i = 0; count && i < sieve->other_count; i++) {
        if (sieve->others[i] == sieve->source.set) continue;
        uint32_t found = set_contains_batch(sieve->others[i], items, count);
        uint32_t kept = sieve->keeps_shared ? found : ~found & (uint32_t)((1ULL << count) - 1);
        for (count = 0; kept; kept &= kept - 1) items[count++] = items[__builtin_ctz(kept)];
    }
    return count;
}

size_t set_sieve_read(struct set_sieve *sieve, struct packed_item items[SET_BATCH]) {
    for (size_t count; (count = set_iter_read(&sieve->source, items, SET_BATCH));) {
        count = sift(sieve, items, count);
        if (count) return count;
    }
    return 0;
}

/* Counting first spares a large result its rehashing (bench/run commands: SDIFFSTORE). */
static void add_sifted_at_once(struct set **set, struct set_sieve *sieve) {
    struct packed_item *items =
        mem_realloc_buffer(NULL, (set_count(sieve->source.set) + SET_BATCH) * sizeof *items);
    size_t total = 0;
    for (size_t count; (count = set_sieve_read(sieve, items + total));) total += count;
    if (set_must_be_large(total)) {
        if (*set) set_free(*set);
        *set = set_new_large(total);
    }
    for (size_t done = 0; done < total; done += SET_BATCH)
        set_add_batch(set, items + done, MIN(total - done, (size_t)SET_BATCH), true);
    mem_free_buffer(items);
}

/* The set is empty. */
static void add_sifted(struct set **set, struct set_sieve *sieve) {
    if (set_must_be_large(set_count(sieve->source.set))) return add_sifted_at_once(set, sieve);
    struct packed_item items[SET_BATCH];
    for (size_t count; (count = set_sieve_read(sieve, items));) set_add_batch(set, items, count, true);
}

static void remove_all(struct set **set, const struct set *unwanted) {
    struct set_iter iter;
    set_iter_start(&iter, unwanted);
    struct packed_item items[SET_BATCH];
    for (size_t count; set_count(*set) && (count = set_iter_read(&iter, items, SET_BATCH));)
        set_remove_batch(set, items, count);
}

struct set *set_intersection(const struct set **sets, size_t count) {
    struct set_sieve sieve;
    set_sieve_intersection(&sieve, sets, count);
    struct set *result = set_encoding(sets[0]) == SET_INTSET ? NULL : set_new(SET_LISTPACK);
    add_sifted(&result, &sieve);
    set_prefer_ints(&result);
    return result;
}

/* A sieve asks about half of the others for each member. Subtracting reads every set once. */
bool set_difference_suits_sieve(const struct set *const *sets, size_t count) {
    size_t probes = 0, members = 0;
    for (size_t i = 0; i < count; i++) {
        probes += sets[i] ? set_count(sets[0]) : 0;
        members += set_count(sets[i]);
    }
    return probes / 2 <= members;
}

struct set *set_difference(const struct set **sets, size_t count) {
    struct set *result = NULL;
    if (set_difference_suits_sieve(sets, count)) {
        struct set_sieve sieve;
        set_sieve_difference(&sieve, sets, count);
        add_sifted(&result, &sieve);
        return result;
    }
    set_add_all(&result, sets[0]);
    for (size_t i = 1; i < count; i++) remove_all(&result, sets[i]);
    return result;
}

struct set *set_union(const struct set **sets, size_t count) {
    const struct set *largest = sets[0];
    for (size_t i = 1; i < count; i++)
        if (set_count(sets[i]) > set_count(largest)) largest = sets[i];
    /* A dict is copied by whole pages. A small result keeps the order of the arguments. */
    const struct set *copied = set_dict(largest) && set_must_be_large(set_count(largest)) ? largest : NULL;
    struct set *result = copied ? set_copy(copied) : NULL;
    for (size_t i = 0; i < count; i++)
        if (!copied || sets[i] != copied) set_add_all(&result, sets[i]);
    return result;
}
