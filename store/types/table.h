/* The hash index under the keyspace and every large collection: 64-bit hash to 32-bit reference.
 *
 * It stores neither keys nor hashes; its owner compares candidates and rehashes on request. A
 * directory picks a segment by the top bits of the hash, and the next bits pick a cache line of
 * twelve slots, each with a one-byte tag. Only one segment (about 950 references at most) is ever
 * rebuilt at a time. All zeros is an empty table. */
#pragma once

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "core/memory/pool.h"

enum { TABLE_GROUP_SLOTS = 12 };

struct table_group {
    _Alignas(CACHE_LINE) uint8_t tags[TABLE_GROUP_SLOTS]; /* Zero marks an empty slot. */
    uint32_t passed; /* References that found this group full and lie beyond it. */
    uint32_t refs[TABLE_GROUP_SLOTS];
};

/* `count` is right only in a segment's first directory entry. In the segment it would cost each insertion a
 * cache miss. */
struct table_segment {
    uint64_t depth : 5, line : 42, count : 10, group_count : 7;
};

struct table {
    struct table_segment *directory;
    size_t count;
    size_t bytes;
    uint32_t depth;
    uint32_t deepest_segments; /* How many use every bit of the directory. */
};

/* Embedded in whatever the references point into. */
struct table_owner {
    /* Asked in bulk so that it can prefetch. Not asked about a reference being inserted or removed. */
    void (*hash_refs)(const struct table_owner *owner, const uint32_t *refs, size_t count, uint64_t *hashes);
};

struct table_probe {
    struct table_group *groups;
    uint64_t position;
    uint32_t group_count, group, groups_left, matches;
};

/* Sizes a table that is all zeros for this many references, so that filling it rehashes next to nothing. */
void table_reserve(struct table *table, size_t count);
/* The caller knows that the key is absent. */
void table_insert(struct table *table, uint64_t hash, uint32_t ref, const struct table_owner *owner);
/* Removes the slot that the probe returned last. */
void table_remove(struct table *table, const struct table_probe *probe, const uint32_t *slot,
                  const struct table_owner *owner);
/* The slot of a reference that is in the table. */
uint32_t *table_slot_of(const struct table *table, uint64_t hash, uint32_t ref, struct table_probe *probe);
/* After pool_evacuate(): puts each new reference in place of the old one, and gives its hash. */
void table_follow(struct table *table, const uint32_t *from, const uint32_t *to, size_t count,
                  uint64_t *hashes, const struct table_owner *owner);
/* Every reference is equally likely. The table is not empty. */
uint32_t table_random(const struct table *table);
/* Frees a few segments. True once the table is empty; until then it is good for nothing else. */
bool table_free_some(struct table *table);
/* Offers one segment to mover_move_lines(). *cursor is 0 at the start, and again when it returns true. */
bool table_move_some(struct table *table, uint64_t *cursor, struct mover *mover);

enum { TABLE_CHUNK_MAX = 96 * TABLE_GROUP_SLOTS, TABLE_CURSOR_BITS = 40 };

/* Both fill refs[TABLE_CHUNK_MAX], return the count (which may be 0) and advance *cursor, which is 0 at
 * the start and the end. A cursor is a position among hashes, below 2^TABLE_CURSOR_BITS.
 * table_scan() takes about `wanted`; whatever stays in the table is returned exactly once, however the
 * table changes between calls. table_walk() is faster, but the table must not change. */
size_t table_scan(const struct table *table, uint64_t *cursor, size_t wanted, uint32_t *refs,
                  const struct table_owner *owner);
size_t table_walk(const struct table *table, uint64_t *cursor, uint32_t *refs);

static inline uint8_t table_tag(uint64_t hash) { return (uint8_t)hash ? (uint8_t)hash : 1; }

static ALWAYS_INLINE uint32_t table_group_matches(const struct table_group *group, uint8_t tag) {
#if defined(__SSE2__)
    __m128i equal = _mm_cmpeq_epi8(_mm_load_si128((const __m128i *)group), _mm_set1_epi8((char)tag));
    return (uint32_t)_mm_movemask_epi8(equal) & ((1U << TABLE_GROUP_SLOTS) - 1);
#else
    uint32_t matches = 0;
    for (unsigned i = 0; i < TABLE_GROUP_SLOTS; i++) matches |= (uint32_t)(group->tags[i] == tag) << i;
    return matches;
#endif
}

/* Where a hash goes, below its tag: x(2 + x) / 3 of the way along. Hashes then lie twice as densely at one
 * end as at the other, so segments grow a few at a time, each reusing what another freed, and not all in one
 * wave. */
static ALWAYS_INLINE uint64_t table_position(uint64_t hash) {
    uint64_t third = hash / 3, position = 2 * third + (third >> 32) * (hash >> 32);
    return (position & ~(uint64_t)0xff) | (hash & 0xff);
}

static inline struct table_segment table_segment_of(const struct table *table, uint64_t position) {
    return table->directory[position >> 1 >> (63 - table->depth)];
}

static inline struct table_group *table_groups(struct table_segment segment) {
    return (struct table_group *)((uintptr_t)segment.line * CACHE_LINE);
}

/* Rises with the position, which is what lets a cursor be one. */
static inline uint32_t table_home(struct table_segment segment, uint64_t position) {
    return (uint32_t)(((position << segment.depth) >> 48) * segment.group_count >> 16);
}

/* The table has a directory. */
static ALWAYS_INLINE const struct table_group *table_home_group(const struct table *table, uint64_t hash) {
    uint64_t position = table_position(hash);
    struct table_segment segment = table_segment_of(table, position);
    return table_groups(segment) + table_home(segment, position);
}

static ALWAYS_INLINE void table_prefetch(const struct table *table, uint64_t hash) {
    if (table->directory) PREFETCH(table_home_group(table, hash));
}

static ALWAYS_INLINE uint32_t *table_next(struct table_probe *probe) {
    while (!probe->matches) {
        if (!probe->groups[probe->group].passed || !--probe->groups_left) return NULL;
        if (++probe->group == probe->group_count) probe->group = 0;
        probe->matches = table_group_matches(&probe->groups[probe->group], table_tag(probe->position));
    }
    uint32_t *slot = &probe->groups[probe->group].refs[__builtin_ctz(probe->matches)];
    probe->matches &= probe->matches - 1;
    return slot;
}

/* The first slot that may hold this hash, or NULL. The owner may store another reference in it. */
static ALWAYS_INLINE uint32_t *table_first(const struct table *table, uint64_t hash,
                                           struct table_probe *probe) {
    if (UNLIKELY(!table->directory)) return NULL;
    uint64_t position = table_position(hash);
    struct table_segment segment = table_segment_of(table, position);
    *probe = (struct table_probe){.groups = table_groups(segment),
                                  .position = position,
                                  .group_count = segment.group_count,
                                  .group = table_home(segment, position),
                                  .groups_left = segment.group_count};
    probe->matches = table_group_matches(&probe->groups[probe->group], table_tag(hash));
    return table_next(probe);
}

/* For prefetching, after table_prefetch() has had time: the reference that probably has this hash, or
 * REF_NONE. It reads the home group alone, and starts loading the next if the answer may lie there. */
static ALWAYS_INLINE uint32_t table_likely_ref(const struct table *table, uint64_t hash) {
    if (!table->directory) return REF_NONE;
    const struct table_group *group = table_home_group(table, hash);
    uint32_t matches = table_group_matches(group, table_tag(hash));
    if (matches) return group->refs[__builtin_ctz(matches)];
    if (group->passed) PREFETCH(group + 1);
    return REF_NONE;
}

#define TABLE_EACH_MATCH(slot, table, hash, probe)                                                           \
    for (uint32_t * (slot) = table_first(table, hash, probe); (slot); (slot) = table_next(probe))

/* It holds the same references. */
struct table table_copy(const struct table *table);
