#include "store/types/table.h"

#include <math.h>

#include "core/base/hash.h"
#include "core/memory/memory.h"

enum {
    GROUPS_MAX = 95,
    REFS_PER_GROUP_MAX = 10,
    MERGED_COUNT_MAX = 400,
    CURSOR_SHIFT = 64 - TABLE_CURSOR_BITS,
    DEPTH_MAX = TABLE_CURSOR_BITS - 16, /* table_home() uses the next 16 bits. */
    SEGMENTS_FREED_PER_CALL = 64,
};

/* Steps of about a half keep the load between 55% and 83%. Each is one line short of a size class. */
static const uint8_t group_counts[] = {1, 3, 5, 7, 11, 15, 23, 31, 47, 63, GROUPS_MAX};

/* References on their way from old segments to new ones. */
struct haul {
    size_t count;
    uint32_t refs[TABLE_CHUNK_MAX];
    uint64_t positions[TABLE_CHUNK_MAX];
};

static size_t limit_of(unsigned group_count) { return (size_t)group_count * REFS_PER_GROUP_MAX; }

static unsigned groups_for(size_t count) {
    size_t i = 0;
    while (group_counts[i] < GROUPS_MAX && limit_of(group_counts[i]) <= count + count / 8) i++;
    return group_counts[i];
}

static uint64_t prefix_of(uint64_t position, unsigned depth) { return position & ~(UINT64_MAX >> depth); }

/* The first position of the next segment, which is 0 after the last. */
static uint64_t end_of(uint64_t position, unsigned depth) { return (position | UINT64_MAX >> depth) + 1; }

/* The first directory entry of the segment that has this position. */
static struct table_segment *head_of(const struct table *table, uint64_t position, unsigned depth) {
    return table->directory + (prefix_of(position, depth) >> 1 >> (63 - table->depth));
}

static struct table_segment *segment_at(const struct table *table, uint64_t position) {
    return head_of(table, position, table_segment_of(table, position).depth);
}

static uint64_t line_of(const void *groups) { return (uintptr_t)groups / CACHE_LINE; }

static ALWAYS_INLINE void place(struct table_segment segment, uint64_t position, uint32_t ref) {
    struct table_group *groups = table_groups(segment);
    uint32_t at = table_home(segment, position), empty;
    while (!(empty = table_group_matches(&groups[at], 0))) {
        groups[at].passed++;
        if (++at == segment.group_count) at = 0;
    }
    groups[at].tags[__builtin_ctz(empty)] = table_tag(position);
    groups[at].refs[__builtin_ctz(empty)] = ref;
}

static size_t copy_refs(const struct table_group *group, uint32_t *refs) {
    size_t count = 0;
    for (unsigned i = 0; i < TABLE_GROUP_SLOTS; i++) {
        refs[count] = group->refs[i];
        count += group->tags[i] != 0;
    }
    return count;
}

static size_t copy_segment_refs(struct table_segment segment, uint32_t *refs) {
    size_t count = 0;
    for (unsigned i = 0; i < segment.group_count; i++)
        count += copy_refs(table_groups(segment) + i, refs + count);
    return count;
}

static void free_segment(struct table *table, struct table_segment segment) {
    table->bytes -= (size_t)(segment.group_count + 1) * CACHE_LINE;
    table->deepest_segments -= segment.depth == table->depth;
    mem_free(table_groups(segment));
}

static void find_positions(const struct table_owner *owner, const uint32_t *refs, size_t count,
                           uint64_t *positions) {
    owner->hash_refs(owner, refs, count, positions);
    for (size_t i = 0; i < count; i++) positions[i] = table_position(positions[i]);
}

static void take_apart(struct table *table, struct table_segment segment, struct haul *haul,
                       const struct table_owner *owner) {
    size_t count = copy_segment_refs(segment, haul->refs + haul->count);
    find_positions(owner, haul->refs + haul->count, count, haul->positions + haul->count);
    haul->count += count;
    free_segment(table, segment);
}

static void enter_segment(struct table *table, uint64_t position, struct table_segment segment) {
    struct table_segment *first = head_of(table, position, segment.depth);
    for (size_t i = 0; i < (size_t)1 << (table->depth - segment.depth); i++) first[i] = segment;
}

/* Makes a segment for the positions that share `depth` bits with this one. The caller places `count` in it.
 */
static struct table_segment add_segment(struct table *table, uint64_t position, unsigned depth, size_t count,
                                        size_t expected) {
    unsigned group_count = groups_for(count + expected);
    size_t bytes = (size_t)group_count * CACHE_LINE;
    struct table_segment segment = {depth, line_of(memset(mem_alloc_lines(bytes), 0, bytes)), count,
                                    group_count};
    table->bytes += bytes + CACHE_LINE;
    table->deepest_segments += depth == table->depth;
    enter_segment(table, position, segment);
    return segment;
}

static void rebuild(struct table *table, uint64_t position, unsigned depth, const struct haul *haul) {
    struct table_segment segment = add_segment(table, position, depth, haul->count, 0);
    for (size_t i = 0; i < haul->count; i++) place(segment, haul->positions[i], haul->refs[i]);
}

static void resize_directory(struct table *table, unsigned depth) {
    struct table_segment *directory = mem_alloc(sizeof *directory << depth);
    table->deepest_segments = 0;
    for (size_t i = 0; i < (size_t)1 << depth; i++) {
        directory[i] = table->directory[i << table->depth >> depth];
        table->deepest_segments += directory[i].depth == depth;
    }
    table->bytes += mem_size(directory) - mem_size(table->directory);
    mem_free(table->directory);
    table->directory = directory;
    table->depth = depth;
}

static NOINLINE void grow(struct table *table, uint64_t position, const struct table_owner *owner) {
    struct table_segment full = table_segment_of(table, position);
    bool splits = full.group_count == GROUPS_MAX;
    unsigned depth = full.depth;
    if (splits && depth == table->depth) {
        ASSERT(depth < DEPTH_MAX);
        resize_directory(table, depth + 1);
    }
    struct haul haul;
    haul.count = 0;
    take_apart(table, full, &haul, owner);
    if (!splits) {
        rebuild(table, position, depth, &haul);
        return;
    }
    unsigned shift = 63 - depth;
    size_t high_count = 0;
    for (size_t i = 0; i < haul.count; i++) high_count += haul.positions[i] >> shift & 1;
    struct table_segment halves[] = {
        add_segment(table, position & ~(1ULL << shift), depth + 1, haul.count - high_count, 0),
        add_segment(table, position | 1ULL << shift, depth + 1, high_count, 0),
    };
    for (size_t i = 0; i < haul.count; i++)
        place(halves[haul.positions[i] >> shift & 1], haul.positions[i], haul.refs[i]);
}

/* Of `count` references, how many to expect in the segment that starts here: the inverse of table_position().
 */
static size_t expected_in(size_t count, uint64_t start, unsigned depth) {
    double from = (double)start * 0x1p-64, to = from + 1.0 / (double)(1ULL << depth);
    return (size_t)((double)count * (sqrt(1 + 3 * to) - sqrt(1 + 3 * from)));
}

void table_reserve(struct table *table, size_t count) {
    size_t most = limit_of(GROUPS_MAX) * 8 / 9;
    while (expected_in(count, 0, table->depth) > most) table->depth++;
    table->directory = mem_alloc(sizeof *table->directory << table->depth);
    table->bytes = mem_size(table->directory);
    uint64_t start = 0;
    do {
        unsigned depth = table->depth;
        if (depth && start == prefix_of(start, depth - 1) && expected_in(count, start, depth - 1) <= most)
            depth--;
        add_segment(table, start, depth, 0, expected_in(count, start, depth));
        start = end_of(start, depth);
    } while (start);
}

void table_insert(struct table *table, uint64_t hash, uint32_t ref, const struct table_owner *owner) {
    uint64_t position = table_position(hash);
    if (UNLIKELY(!table->directory)) table_reserve(table, 0);
    struct table_segment *segment;
    while (segment = segment_at(table, position), UNLIKELY(segment->count >= limit_of(segment->group_count)))
        grow(table, position, owner);
    place(*segment, position, ref);
    segment->count++;
    table->count++;
}

static NOINLINE void shrink(struct table *table, uint64_t position, const struct table_owner *owner) {
    struct table_segment sparse = *segment_at(table, position);
    struct haul haul;
    haul.count = 0;
    size_t count = sparse.count;
    unsigned depth = sparse.depth;
    for (; depth > 0; depth--) {
        struct table_segment buddy = *segment_at(table, position ^ 1ULL << (64 - depth));
        if (buddy.depth != depth || count + buddy.count > MERGED_COUNT_MAX) break;
        count += buddy.count;
        take_apart(table, buddy, &haul, owner);
    }
    if (depth == sparse.depth && groups_for(count) == sparse.group_count) return;
    take_apart(table, sparse, &haul, owner);
    rebuild(table, position, depth, &haul);
    while (!table->deepest_segments) resize_directory(table, table->depth - 1);
}

void table_remove(struct table *table, const struct table_probe *probe, const uint32_t *slot,
                  const struct table_owner *owner) {
    struct table_group *groups = probe->groups;
    groups[probe->group].tags[slot - groups[probe->group].refs] = 0;
    uint32_t at = probe->group;
    for (uint32_t passed = probe->group_count - probe->groups_left; passed > 0; passed--) {
        at = (at ? at : probe->group_count) - 1;
        groups[at].passed--;
    }
    table->count--;
    if (UNLIKELY(--segment_at(table, probe->position)->count <= limit_of(probe->group_count) / 4))
        shrink(table, probe->position, owner);
}

uint32_t *table_slot_of(const struct table *table, uint64_t hash, uint32_t ref, struct table_probe *probe) {
    uint32_t *slot = table_first(table, hash, probe);
    while (slot && *slot != ref) slot = table_next(probe);
    ASSERT(slot);
    return slot;
}

void table_follow(struct table *table, const uint32_t *from, const uint32_t *to, size_t count,
                  uint64_t *hashes, const struct table_owner *owner) {
    owner->hash_refs(owner, to, count, hashes);
    for (size_t i = 0; i < count; i++) table_prefetch(table, hashes[i]);
    struct table_probe probe;
    for (size_t i = 0; i < count; i++) *table_slot_of(table, hashes[i], from[i], &probe) = to[i];
}

/* Draws among all the slots that there could be until it meets a full one, so there is no bias. */
uint32_t table_random(const struct table *table) {
    size_t groups = table->depth ? GROUPS_MAX : table->directory->group_count;
    for (;;) {
        uint64_t drawn = random_below(groups * TABLE_GROUP_SLOTS << table->depth);
        size_t index = drawn & (((size_t)1 << table->depth) - 1), slot = drawn >> table->depth;
        struct table_segment segment = table->directory[index];
        bool first_mention = (index & (((size_t)1 << (table->depth - segment.depth)) - 1)) == 0;
        if (!first_mention || slot / TABLE_GROUP_SLOTS >= segment.group_count) continue;
        const struct table_group *group = table_groups(segment) + slot / TABLE_GROUP_SLOTS;
        if (group->tags[slot % TABLE_GROUP_SLOTS]) return group->refs[slot % TABLE_GROUP_SLOTS];
    }
}

size_t table_walk(const struct table *table, uint64_t *cursor, uint32_t *refs) {
    if (!table->directory) return *cursor = 0;
    uint64_t from = *cursor << CURSOR_SHIFT;
    struct table_segment segment = table_segment_of(table, from);
    *cursor = end_of(from, segment.depth) >> CURSOR_SHIFT;
    return copy_segment_refs(segment, refs);
}

size_t table_scan(const struct table *table, uint64_t *cursor, size_t wanted, uint32_t *refs,
                  const struct table_owner *owner) {
    if (!table->directory) return *cursor = 0;
    uint64_t from = *cursor << CURSOR_SHIFT;
    struct table_segment segment = *segment_at(table, from);
    uint64_t start = prefix_of(from, segment.depth);
    if (from == start && wanted >= segment.count) return table_walk(table, cursor, refs);

    size_t groups = segment.group_count, first = table_home(segment, from);
    size_t homes = MIN(wanted, (size_t)TABLE_CHUNK_MAX) * groups / ((size_t)segment.count + 1) + 1;
    homes = MIN(homes, groups - first);
    uint64_t fraction = (((first + homes) << 16) + groups - 1) / groups;
    uint64_t to = start + (fraction << (48 - segment.depth));
    *cursor = to >> CURSOR_SHIFT;

    size_t count = 0;
    for (size_t i = 0; i < groups; i++) {
        const struct table_group *group = table_groups(segment) + (first + i) % groups;
        count += copy_refs(group, refs + count);
        if (i + 1 >= homes && !group->passed) break;
    }
    uint64_t positions[TABLE_CHUNK_MAX];
    find_positions(owner, refs, count, positions);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (positions[i] >= from && positions[i] <= to - 1) refs[kept++] = refs[i];
    return kept;
}

bool table_move_some(struct table *table, uint64_t *cursor, struct mover *mover) {
    if (!table->directory) return !(*cursor = 0);
    struct table_segment segment = *segment_at(table, *cursor);
    segment.line =
        line_of(mover_move_lines(mover, table_groups(segment), (size_t)segment.group_count * CACHE_LINE));
    enter_segment(table, *cursor, segment);
    *cursor = end_of(*cursor, segment.depth);
    return !*cursor;
}

struct table table_copy(const struct table *table) {
    struct table copy = *table;
    if (!table->directory) return copy;
    copy.directory = mem_alloc(sizeof *copy.directory << copy.depth);
    copy.bytes += mem_size(copy.directory) - mem_size(table->directory);
    uint64_t start = 0;
    do {
        struct table_segment segment = table_segment_of(table, start);
        size_t bytes = (size_t)segment.group_count * CACHE_LINE;
        segment.line = line_of(memcpy(mem_alloc_lines(bytes), table_groups(segment), bytes));
        enter_segment(&copy, start, segment);
        start = end_of(start, segment.depth);
    } while (start);
    return copy;
}

bool table_free_some(struct table *table) {
    if (!table->directory) return true;
    /* The first segment goes last. Until then `count` says how many directory entries are left. */
    if (table->directory->group_count) {
        table->count = (size_t)1 << table->depth;
        table->directory->group_count = 0;
    }
    for (int freed = 0; table->count; freed++) {
        if (freed == SEGMENTS_FREED_PER_CALL) return false;
        struct table_segment last = table->directory[table->count - 1];
        table->count -= (size_t)1 << (table->depth - last.depth);
        mem_free(table_groups(last));
    }
    mem_free(table->directory);
    *table = (struct table){0};
    return true;
}
