#include "store/types/bloom/header.h"

#include "core/base/hash.h"

#define MAGIC "GBF1"

/* Little-endian: this, a stored_layer for each layer, and a checksum of both. */
struct __attribute__((packed)) stored_filter {
    char magic[sizeof MAGIC - 1];
    uint32_t expansion;
    uint64_t seed;
    double error_rate;
};

struct __attribute__((packed)) stored_layer {
    uint64_t capacity, count, blocks;
    uint8_t block_words, probes;
};

enum { FIXED_LEN = sizeof(struct stored_filter) + sizeof(uint64_t) };

void bloom_write_header(const struct bloom *bloom, struct buf *out) {
    size_t start = out->len;
    struct stored_filter filter = {.expansion = bloom->expansion, bloom->seed, bloom->error_rate};
    memcpy(filter.magic, MAGIC, sizeof filter.magic);
    buf_append(out, (struct str){(const char *)&filter, sizeof filter});
    for (const struct bloom_layer *layer = bloom->layers; layer <= bloom_last_layer(bloom); layer++) {
        struct stored_layer stored = {layer->capacity, layer->count, layer->geometry.blocks,
                                      layer->geometry.block_words, layer->geometry.probes};
        buf_append(out, (struct str){(const char *)&stored, sizeof stored});
    }
    uint64_t checksum = XXH3_64bits(out->ptr + start, out->len - start);
    buf_append(out, (struct str){(const char *)&checksum, sizeof checksum});
}

static size_t layer_count(struct str header) {
    return (header.len - FIXED_LEN) / sizeof(struct stored_layer);
}

static struct bloom_layer read_layer(struct str header, size_t index) {
    struct stored_layer stored;
    memcpy(&stored, header.ptr + sizeof(struct stored_filter) + index * sizeof stored, sizeof stored);
    return (struct bloom_layer){.geometry = {stored.blocks, stored.block_words, stored.probes},
                                .capacity = stored.capacity,
                                .count = stored.count};
}

static bool layer_is_sound(struct bloom_layer layer) {
    struct bloom_geometry geometry = layer.geometry;
    return (geometry.block_words == BLOOM_NARROW || geometry.block_words == BLOOM_WIDE) && geometry.probes &&
           geometry.probes <= BLOOM_PROBES_MAX && geometry.blocks <= BLOOM_BYTES_MAX && layer.capacity &&
           layer.capacity <= bloom_geometry_bytes(geometry) * 8 && layer.count <= layer.capacity;
}

uint64_t bloom_check_header(struct str header) {
    if (header.len <= FIXED_LEN || (header.len - FIXED_LEN) % sizeof(struct stored_layer)) return 0;
    struct stored_filter filter;
    memcpy(&filter, header.ptr, sizeof filter);
    uint64_t checksum = XXH3_64bits(header.ptr, header.len - sizeof checksum), bytes = 0;
    if (memcmp(header.ptr + header.len - sizeof checksum, &checksum, sizeof checksum) != 0 ||
        memcmp(filter.magic, MAGIC, sizeof filter.magic) != 0 || filter.expansion > BLOOM_EXPANSION_MAX ||
        !(filter.error_rate > 0 && filter.error_rate <= BLOOM_ERROR_RATE_MAX) ||
        layer_count(header) > (filter.expansion ? BLOOM_LAYERS_MAX : 1))
        return 0;
    for (size_t i = 0; i < layer_count(header); i++) {
        struct bloom_layer layer = read_layer(header, i);
        if (!layer_is_sound(layer)) return 0;
        bytes += bloom_geometry_bytes(layer.geometry);
    }
    return bytes <= BLOOM_BYTES_MAX ? bytes : 0;
}

struct bloom *bloom_of_header(struct str header) {
    struct stored_filter filter;
    memcpy(&filter, header.ptr, sizeof filter);
    struct bloom *bloom = bloom_new(filter.error_rate, filter.expansion);
    bloom->seed = filter.seed;
    for (size_t i = 0; i < layer_count(header); i++) {
        if (bloom_grow(bloom, read_layer(header, i))) continue;
        bloom_free(bloom);
        return NULL;
    }
    return bloom;
}
