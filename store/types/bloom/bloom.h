/* A Bloom filter that grows by adding layers. An item sets its bits in a few blocks, usually one, and no
 * block crosses a cache line.
 *
 * Contract: the same items in the same order give the same bits in every process and on every machine. A
 * filter never moves. Its layers may, when it grows. */
#pragma once

#include "core/base/str.h"
#include "store/types/bloom/geometry.h"
#include "store/types/observer.h"

/* A piece is the unit in which bits are saved. Pieces are numbered through all layers. */
enum { BLOOM_PIECE_BYTES = 4096, BLOOM_LAYERS_MAX = 4096, BLOOM_EXPANSION_MAX = 32768 };
#define BLOOM_ERROR_RATE_MAX 0.25

struct bloom_layer {
    char *bits;
    struct bloom_geometry geometry;
    uint64_t capacity, count;
    uint32_t first_piece, freed_slices;
};

struct bloom {
    uint64_t seed;
    struct bloom_layer *layers; /* Oldest first. Only the last takes items. */
    uint32_t layer_count;
    uint32_t expansion; /* Each layer holds this many times the one before. 0: there is only one. */
    double error_rate;
    struct observer *observer; /* Or NULL. */
    struct bloom_layer first;  /* `layers`, while there is only one. */
};

struct bloom_hash {
    uint64_t low, high;
};

/* It has no layer yet, and is good only for growing and freeing. */
struct bloom *bloom_new(double error_rate, uint32_t expansion);
struct bloom *bloom_copy(const struct bloom *bloom);
/* Frees a bounded piece. True once all is freed. */
bool bloom_free_some(struct bloom *bloom);
void bloom_free(struct bloom *bloom);

/* An empty layer for this many items that would keep the whole within its error rate. It has no bits yet. */
struct bloom_layer bloom_plan_layer(const struct bloom *bloom, uint64_t capacity);
/* Gives a layer its bits, in constant time. False if the filter would be too large, or the system refuses. */
bool bloom_grow(struct bloom *bloom, struct bloom_layer layer);

struct bloom_hash bloom_hash_of(const struct bloom *bloom, struct str item);
void bloom_prefetch(const struct bloom *bloom, struct bloom_hash hash);
bool bloom_contains(const struct bloom *bloom, struct bloom_hash hash);
/* Optional, before asking after an item in order to insert it. */
void bloom_expect(struct bloom *bloom, struct bloom_hash hash);
/* For an item that it does not contain, while it is not full. */
void bloom_insert(struct bloom *bloom, struct bloom_hash hash);

static inline struct bloom_layer *bloom_last_layer(const struct bloom *bloom) {
    return &bloom->layers[bloom->layer_count - 1];
}

static inline bool bloom_is_full(const struct bloom *bloom) {
    return bloom_last_layer(bloom)->count == bloom_last_layer(bloom)->capacity;
}

struct bloom_totals {
    uint64_t capacity, count, bytes;
};

struct bloom_totals bloom_totals(const struct bloom *bloom);

uint32_t bloom_piece_count(const struct bloom *bloom);
/* The last of a layer may be short. */
struct str bloom_piece(const struct bloom *bloom, uint32_t piece);
/* Sets every bit of the piece that is set in `bits`, which is as long. */
void bloom_merge_piece(struct bloom *bloom, uint32_t piece, const char *bits);
