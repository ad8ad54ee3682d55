#include "store/commands/shared/sample.h"

#include "core/base/hash.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"

enum {
    BATCH = 16,
    /* Drawing until enough differ beats listing everything only for a share this small. */
    SPARSE_SHARE = 8,
    POOL_TRIES_MAX = 4, /* On average. */
};

bool arg_sample(struct call *c, const char *pair_word, struct sample_args *args) {
    *args = (struct sample_args){.counted = c->argc > 2, .paired = c->argc > 3, .count = 1};
    if (!args->counted) return true;

    int64_t count = 0;
    bool too_long = c->argc > (pair_word ? 4 : 3);
    if ((pair_word || !too_long) && !arg_int64_in(c, 2, -INT64_MAX, INT64_MAX, NULL, &count)) return false;
    if (too_long || (args->paired && pair_word && !str_equal_nocase(c->argv[3], str_of(pair_word)))) {
        reply_error(c, ERR_SYNTAX);
        return false;
    }
    args->repeats = count < 0;
    args->count = (uint64_t)(count < 0 ? -count : count);
    if (args->paired && args->count > INT64_MAX / 2) {
        reply_error(c, "ERR value is out of range");
        return false;
    }
    return true;
}

/* How many references to try among, or 0 if too few of them are live for that to pay. */
static size_t refs_to_try(const struct population *from) {
    size_t refs = from->fills_pool ? from->pool->places.count << POOL_SLOT_BITS : 0;
    return refs / POOL_TRIES_MAX > from->size ? 0 : refs;
}

static uint32_t nth_try(uint64_t luck, uint64_t n, size_t refs) {
    return (uint32_t)random_scale(random_derive(luck, n), refs);
}

uint32_t sample_one(const struct population *from, uint64_t luck) {
    if (!from->table) return (uint32_t)random_scale(luck, from->size);
    size_t refs = refs_to_try(from);
    if (!refs) return table_random(from->table);
    /* Trying references until one is live is as fair, and misses the cache once instead of twice. */
    for (uint64_t n = 0;; n++)
        if (pool_at_if_live(from->pool, nth_try(luck, n, refs))) return nth_try(luck, n, refs);
}

bool sample_look_ahead(struct lookahead *ahead, const struct dict *dict, bool removes) {
    struct population from = population_of(dict_count(dict), dict);
    size_t refs = refs_to_try(&from);
    if (!refs || ahead->argc > 2) return false;
    uint64_t *tries = &ahead->notes[0];
    const struct pool *pool = &dict->pool;
    uint32_t ref = nth_try(ahead->luck, *tries, refs);
    if (ahead->round && pool_at_if_live(pool, ref)) {
        if (removes) table_prefetch(&dict->table, hash_bytes(dict_at(dict, ref).key));
        return false;
    }
    *tries += ahead->round > 0;
    while (!pool_was_used(pool, ref = nth_try(ahead->luck, *tries, refs))) ++*tries;
    pool_prefetch(pool, ref);
    return true;
}

static uint32_t *list_all(struct call *c, const struct population *from) {
    uint32_t *picks = call_scratch(c, (from->size + (from->table ? TABLE_CHUNK_MAX : 0)) * sizeof *picks);
    if (!from->table) {
        for (size_t i = 0; i < from->size; i++) picks[i] = (uint32_t)i;
        return picks;
    }
    uint64_t cursor = 0;
    size_t count = 0;
    do count += table_walk(from->table, &cursor, picks + count);
    while (cursor);
    return picks;
}

static uint32_t *draw_distinct(struct call *c, const struct population *from, size_t count) {
    unsigned bits = 65 - (unsigned)__builtin_clzll(count | 1);
    size_t slots = (size_t)1 << bits;
    uint32_t *picks = call_scratch(c, (count + slots) * sizeof *picks);
    uint32_t *seen = memset(picks + count, 0xff, slots * sizeof *seen);
    for (size_t taken = 0; taken < count;) {
        uint32_t pick = sample_one(from, random_u64());
        size_t slot = pick * 0x9e3779b97f4a7c15 >> (64 - bits);
        while (seen[slot] != REF_NONE && seen[slot] != pick) slot = (slot + 1) & (slots - 1);
        if (seen[slot] == REF_NONE) seen[slot] = picks[taken++] = pick;
    }
    return picks;
}

uint32_t *sample_distinct(struct call *c, const struct population *from, size_t count) {
    if (count * SPARSE_SHARE <= from->size) return draw_distinct(c, from, count);
    uint32_t *picks = list_all(c, from);
    for (size_t i = 0; count < from->size && i < count; i++) {
        size_t other = i + random_below(from->size - i);
        uint32_t pick = picks[other];
        picks[other] = picks[i];
        picks[i] = pick;
    }
    return picks;
}

uint32_t *sample_complement(struct call *c, const struct population *from, const uint32_t *picks,
                            size_t count) {
    size_t bytes = (from->pool->places.count << POOL_SLOT_BITS) / 8;
    uint8_t *picked = memset(call_scratch(c, bytes), 0, bytes);
    for (size_t i = 0; i < count; i++) picked[picks[i] / 8] |= (uint8_t)(1 << picks[i] % 8);
    uint32_t *others = call_scratch(c, (from->size - count) * sizeof *others), *next = others;
    for (uint32_t ref = 0; (ref = pool_next(from->pool, ref)) != REF_NONE; ref++)
        if (!(picked[ref / 8] >> ref % 8 & 1)) *next++ = ref;
    return others;
}

void reply_sample(struct call *c, const struct sample_args *args, const struct population *from,
                  sample_writer *write, void *context) {
    if (!args->counted) {
        if (from->size)
            write(c, context, sample_one(from, call_luck(c)), false);
        else
            reply_null(c);
        return;
    }

    uint64_t count = args->repeats && from->size ? args->count : MIN(args->count, from->size);
    if (!reply_has_room(c, count, sizeof "$0\r\n\r\n" - 1)) return;
    bool nested = args->paired && c->resp == 3;
    reply_array(c, args->paired && !nested ? 2 * count : count);

    const uint32_t *distinct = args->repeats ? NULL : sample_distinct(c, from, count);
    for (uint64_t done = 0; done < count && !reply_overflowed(c); done += BATCH) {
        uint32_t picks[BATCH];
        size_t batch = MIN(count - done, (uint64_t)BATCH);
        for (size_t i = 0; i < batch; i++) {
            picks[i] = distinct ? distinct[done + i] : sample_one(from, random_u64());
            if (from->pool) pool_prefetch(from->pool, picks[i]);
        }
        for (size_t i = 0; i < batch; i++) {
            if (nested) reply_array(c, 2);
            write(c, context, picks[i], args->paired);
        }
    }
}
