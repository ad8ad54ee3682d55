#include "store/hotkeys/heavy.h"

#include <stdlib.h>

#include "core/base/hash.h"
#include "core/base/vec.h"

enum { BUCKETS = 256, WAYS = 8 };

struct heavy_bucket {
    uint64_t hashes[WAYS];
    int64_t leads[WAYS]; /* Its weight, less what strangers have worn away. */
    int64_t weights[WAYS];
    struct buf names[WAYS];
};

void heavy_add(struct heavy *heavy, struct str name, int64_t weight) {
    if (!heavy->buckets) heavy->buckets = mem_zalloc(BUCKETS * sizeof *heavy->buckets);
    uint64_t hash = hash_bytes(name);
    /* The hash picked the shard too, so it is mixed again. */
    struct heavy_bucket *bucket = &heavy->buckets[random_derive(hash, 0) % BUCKETS];
    int weakest = 0;
    for (int way = 0; way < WAYS; way++) {
        if (bucket->hashes[way] == hash) {
            bucket->leads[way] += weight;
            bucket->weights[way] += weight;
            return;
        }
        if (bucket->leads[way] < bucket->leads[weakest]) weakest = way;
    }
    bucket->leads[weakest] -= weight;
    if (bucket->leads[weakest] >= 0) return;
    bucket->hashes[weakest] = hash;
    bucket->leads[weakest] = bucket->weights[weakest] = weight;
    bucket->names[weakest].len = 0;
    buf_append(&bucket->names[weakest], str_head(name, HEAVY_NAME_MAX));
}

void heavy_free(struct heavy *heavy) {
    for (size_t i = 0; heavy->buckets && i < (size_t)BUCKETS * WAYS; i++)
        buf_free(&heavy->buckets[i / WAYS].names[i % WAYS]);
    mem_free(heavy->buckets);
    heavy->buckets = NULL;
}

static int by_hash(const void *a, const void *b) {
    uint64_t first = ((const struct heavy_name *)a)->hash, second = ((const struct heavy_name *)b)->hash;
    return (first > second) - (first < second);
}

static int heaviest_first(const void *a, const void *b) {
    const struct heavy_name *first = a, *second = b;
    if (first->weight == second->weight) return str_compare(first->name, second->name);
    return first->weight > second->weight ? -1 : 1;
}

struct heavy_name *heavy_ranking(const struct heavy *const *parts, size_t part_count, size_t *count) {
    VEC(struct heavy_name) all = {0};
    for (size_t part = 0; part < part_count; part++) {
        for (size_t i = 0; parts[part]->buckets && i < (size_t)BUCKETS * WAYS; i++) {
            const struct heavy_bucket *bucket = &parts[part]->buckets[i / WAYS];
            size_t way = i % WAYS;
            if (bucket->weights[way])
                *VEC_PUSH(&all) = (struct heavy_name){bucket->hashes[way], bucket->weights[way],
                                                      buf_str(&bucket->names[way])};
        }
    }
    *count = 0;
    if (!all.count) return NULL;
    qsort(all.items, all.count, sizeof *all.items, by_hash);
    VEC_EACH (item, &all) {
        if (*count && all.items[*count - 1].hash == item->hash)
            all.items[*count - 1].weight += item->weight;
        else
            all.items[(*count)++] = *item;
    }
    qsort(all.items, *count, sizeof *all.items, heaviest_first);
    return all.items;
}
