#include "store/types/bloom/bloom.h"

#include "core/base/hash.h"
#include "core/memory/memory.h"

/* Stored with each filter, so it can change without harm to those that exist. */
#define SEED UINT64_C(0x9e3779b97f4a7c15)

/* Larger layers are mapped: the kernel then clears each page as it is first used. */
enum { HEAP_BYTES_MAX = 128 << 10, FREED_BYTES_MAX = 512 << 10, PREFETCHED_LAYERS_MAX = 16 };
enum { LANES = BLOOM_NARROW, INDEX_BITS = 6 };

typedef uint64_t lanes __attribute__((vector_size(LANES * sizeof(uint64_t)), may_alias));

static uint64_t layer_bytes(const struct bloom_layer *layer) { return bloom_geometry_bytes(layer->geometry); }

struct bloom *bloom_new(double error_rate, uint32_t expansion) {
    struct bloom *bloom = mem_alloc(sizeof *bloom);
    *bloom = (struct bloom){SEED, &bloom->first, .expansion = expansion, .error_rate = error_rate};
    return bloom;
}

/* The layers' shares are 1/2, 1/6, 1/12, ..., which add up to 1 and shrink more slowly than halves. */
struct bloom_layer bloom_plan_layer(const struct bloom *bloom, uint64_t capacity) {
    double parts = bloom->expansion ? (bloom->layer_count + 1.0) * (bloom->layer_count + 2.0) : 1;
    return (struct bloom_layer){.geometry = bloom_geometry_for(capacity, bloom->error_rate / parts),
                                .capacity = capacity};
}

bool bloom_grow(struct bloom *bloom, struct bloom_layer layer) {
    uint64_t bytes = layer_bytes(&layer);
    layer.first_piece = bloom_piece_count(bloom);
    if (bloom->layer_count == BLOOM_LAYERS_MAX ||
        (uint64_t)layer.first_piece * BLOOM_PIECE_BYTES + bytes > BLOOM_BYTES_MAX)
        return false;
    layer.bits = bytes > HEAP_BYTES_MAX ? mem_map(bytes) : memset(mem_alloc_lines(bytes), 0, bytes);
    if (!layer.bits) return false;
    if (bloom->layer_count == 1) bloom->layers = mem_dup(&bloom->first, sizeof layer);
    if (bloom->layer_count)
        bloom->layers = mem_realloc(bloom->layers, (bloom->layer_count + 1) * sizeof layer);
    bloom->layers[bloom->layer_count++] = layer;
    return true;
}

struct bloom *bloom_copy(const struct bloom *bloom) {
    struct bloom *copy = bloom_new(bloom->error_rate, bloom->expansion);
    copy->seed = bloom->seed;
    for (uint32_t i = 0; i < bloom->layer_count; i++)
        if (!bloom_grow(copy, bloom->layers[i])) panic("out of memory while copying a Bloom filter");
    for (uint32_t piece = bloom_piece_count(bloom); piece--;)
        bloom_merge_piece(copy, piece, bloom_piece(bloom, piece).ptr);
    return copy;
}

static bool free_some_bits(struct bloom_layer *layer) {
    uint64_t bytes = layer_bytes(layer);
    if (bytes <= HEAP_BYTES_MAX) {
        mem_free(layer->bits);
        return true;
    }
    size_t gone = (size_t)layer->freed_slices++ * FREED_BYTES_MAX;
    mem_unmap(layer->bits + gone, MIN(bytes - gone, (uint64_t)FREED_BYTES_MAX));
    return gone + FREED_BYTES_MAX >= bytes;
}

bool bloom_free_some(struct bloom *bloom) {
    if (bloom->layer_count && (!free_some_bits(bloom_last_layer(bloom)) || --bloom->layer_count))
        return false;
    if (bloom->layers != &bloom->first) mem_free(bloom->layers);
    mem_free(bloom);
    return true;
}

void bloom_free(struct bloom *bloom) {
    while (!bloom_free_some(bloom)) continue;
}

struct bloom_hash bloom_hash_of(const struct bloom *bloom, struct str item) {
    XXH128_hash_t hash = XXH3_128bits_withSeed(item.ptr, item.len, bloom->seed);
    return (struct bloom_hash){hash.low64, hash.high64};
}

/* Every probe of every layer gets numbers of its own. */
static ALWAYS_INLINE uint64_t redraw(uint64_t half, uint32_t layer, unsigned probe) {
    uint64_t draw = (uint64_t)layer * BLOOM_PROBES_MAX + probe;
    return draw ? XXH3_64bits_withSeed(&half, sizeof half, draw) : half;
}

static ALWAYS_INLINE lanes *block_of(const struct bloom *bloom, struct bloom_hash hash, uint32_t index,
                                     unsigned probe) {
    const struct bloom_layer *layer = &bloom->layers[index];
    uint64_t block = random_scale(redraw(hash.high, index, probe), layer->geometry.blocks);
    return (lanes *)(layer->bits + block * layer->geometry.block_words * sizeof(uint64_t));
}

struct pattern {
    lanes front, back; /* A narrow block has no back. */
};

static ALWAYS_INLINE struct pattern pattern_of(uint64_t random) {
    const lanes one = {1, 1, 1, 1}, order = {0, 1, 2, 3};
    lanes front = (lanes){random, random, random, random} >> order * INDEX_BITS;
    return (struct pattern){one << (front & 63), one << (front >> LANES * INDEX_BITS & 63)};
}

static ALWAYS_INLINE bool layer_contains(const struct bloom *bloom, struct bloom_hash hash, uint32_t index) {
    struct bloom_geometry geometry = bloom->layers[index].geometry;
    for (unsigned probe = 0; probe < geometry.probes; probe++) {
        const lanes *block = block_of(bloom, hash, index, probe);
        struct pattern pattern = pattern_of(redraw(hash.low, index, probe));
        lanes missing = pattern.front & ~block[0];
        if (geometry.block_words == BLOOM_WIDE) missing |= pattern.back & ~block[1];
        if (missing[0] | missing[1] | missing[2] | missing[3]) return false;
    }
    return true;
}

bool bloom_contains(const struct bloom *bloom, struct bloom_hash hash) {
    for (uint32_t index = bloom->layer_count; index--;)
        if (layer_contains(bloom, hash, index)) return true;
    return false;
}

/* Most items that are looked up in an older layer fail its first probe. */
void bloom_prefetch(const struct bloom *bloom, struct bloom_hash hash) {
    uint32_t last = bloom->layer_count - 1;
    for (unsigned probe = 0; probe < bloom->layers[last].geometry.probes; probe++)
        PREFETCH(block_of(bloom, hash, last, probe));
    for (uint32_t back = 1; back <= last && back < PREFETCHED_LAYERS_MAX; back++)
        PREFETCH(block_of(bloom, hash, last - back, 0));
}

/* A fresh page that is read before it is written faults twice. This writes to it, and changes nothing. */
void bloom_expect(struct bloom *bloom, struct bloom_hash hash) {
    enum { ITEMS_PER_PIECE = 8 }; /* By then few pages are fresh. */
    const struct bloom_layer *layer = bloom_last_layer(bloom);
    if (layer->count >= layer_bytes(layer) / BLOOM_PIECE_BYTES * ITEMS_PER_PIECE) return;
    for (unsigned probe = 0; probe < layer->geometry.probes; probe++)
        atomic_fetch_or((_Atomic char *)block_of(bloom, hash, bloom->layer_count - 1, probe), 0);
}

void bloom_insert(struct bloom *bloom, struct bloom_hash hash) {
    uint32_t index = bloom->layer_count - 1;
    struct bloom_layer *layer = &bloom->layers[index];
    for (unsigned probe = 0; probe < layer->geometry.probes; probe++) {
        lanes *block = block_of(bloom, hash, index, probe);
        observer_warn(bloom->observer,
                      layer->first_piece + (uint32_t)(((char *)block - layer->bits) / BLOOM_PIECE_BYTES));
        struct pattern pattern = pattern_of(redraw(hash.low, index, probe));
        block[0] |= pattern.front;
        if (layer->geometry.block_words == BLOOM_WIDE) block[1] |= pattern.back;
    }
    layer->count++;
}

struct bloom_totals bloom_totals(const struct bloom *bloom) {
    struct bloom_totals totals = {.bytes = sizeof *bloom + (bloom->layer_count - 1) * sizeof *bloom->layers};
    for (const struct bloom_layer *layer = bloom->layers; layer <= bloom_last_layer(bloom); layer++) {
        totals.capacity += layer->capacity;
        totals.count += layer->count;
        totals.bytes += layer_bytes(layer);
    }
    return totals;
}

uint32_t bloom_piece_count(const struct bloom *bloom) {
    if (!bloom->layer_count) return 0;
    const struct bloom_layer *last = bloom_last_layer(bloom);
    return last->first_piece + (uint32_t)((layer_bytes(last) + BLOOM_PIECE_BYTES - 1) / BLOOM_PIECE_BYTES);
}

struct str bloom_piece(const struct bloom *bloom, uint32_t piece) {
    uint32_t index = 0;
    for (uint32_t step = BLOOM_LAYERS_MAX / 2; step; step /= 2)
        if (index + step < bloom->layer_count && bloom->layers[index + step].first_piece <= piece)
            index += step;
    const struct bloom_layer *layer = &bloom->layers[index];
    uint64_t offset = (uint64_t)(piece - layer->first_piece) * BLOOM_PIECE_BYTES;
    return (struct str){layer->bits + offset, MIN(layer_bytes(layer) - offset, (uint64_t)BLOOM_PIECE_BYTES)};
}

void bloom_merge_piece(struct bloom *bloom, uint32_t piece, const char *bits) {
    static const char zeros[BLOOM_PIECE_BYTES];
    struct str own = bloom_piece(bloom, piece);
    /* A page that is never written takes no memory. */
    if (memcmp(bits, zeros, own.len) == 0) return;
    observer_warn(bloom->observer, piece);
    lanes *words = (lanes *)own.ptr;
    for (size_t i = 0; i < own.len / sizeof *words; i++) {
        lanes given;
        memcpy(&given, bits + i * sizeof given, sizeof given);
        words[i] |= given;
    }
}
