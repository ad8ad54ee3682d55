#include "store/types/stream/node.h"

#include "core/memory/memory.h"

enum {
    HEADER_BYTES = offsetof(struct node_block, bytes),
    ENTRY_HEAD_MAX = 1 + 10 + 10 + 5, /* Flags, id and field count. */
    WORD_HEAD_MAX = 5,
    NARROW_NODE_MAX = 32 * 1024,
    REUSED_BLOCK_MAX = 8 * 1024,
    SHORT_NODE_MAX = 12 * CACHE_LINE,
    LISTPACK_FRAME = 7,
};

/* The bytes that Redis's listpack spends on a number and on a string. */
static inline uint32_t listpack_number_bytes(int64_t number) {
    if (number >= 0 && number < 128) return 2;
    uint64_t magnitude = (uint64_t)(number < 0 ? ~number : number);
    if (magnitude >> 15 == 0) return magnitude >> 12 ? 4 : 3;
    if (magnitude >> 31 == 0) return magnitude >> 23 ? 6 : 5;
    return 10;
}

static uint32_t listpack_string_bytes(size_t len) {
    if (len < 64) return (uint32_t)len + 2;
    size_t body = len + (len < 4096 ? 2 : 5);
    return (uint32_t)(body + varint_size(body < 128 ? body : body + 1));
}

static ALWAYS_INLINE uint8_t *write_word(uint8_t *at, struct str word, uint32_t *listpack_bytes) {
    int64_t number;
    if (word.len - 1 < INT64_TEXT_MAX && word.ptr[0] <= '9' && parse_int64(word, &number)) {
        *listpack_bytes += listpack_number_bytes(number);
        uint64_t magnitude = (uint64_t)(number < 0 ? ~number : number);
        if (magnitude >> 62 == 0) return varint_write(at, magnitude << 2 | (uint64_t)(number < 0) << 1 | 1);
    } else {
        *listpack_bytes += listpack_string_bytes(word.len);
    }
    at = varint_write(at, word.len << 1);
    copy_bytes(at, word.ptr, word.len);
    return at + word.len;
}

static size_t offsets_bytes(const struct node_block *block, size_t count) {
    return count << (1 + block->wide);
}

static size_t bytes_in_use(const struct node_block *block) {
    return HEADER_BYTES + block->used + offsets_bytes(block, block->count);
}

/* The offsets end where the block does, so its size keeps them aligned. */
static void allocate(struct stream_node *node, size_t size) {
    node->size = (uint32_t)((mem_good_size(size) + 3) & ~(size_t)3);
    node->block = mem_alloc(node->size);
}

/* Gives the node a new block with the same entries. The old one is left to the caller. */
static void relocate(struct stream_node *node, size_t size) {
    const struct node_block *old = node->block;
    size_t offsets = offsets_bytes(old, old->count);
    const char *old_offsets = (const char *)old + node->size - offsets;
    allocate(node, size);
    memcpy(node->block, old, HEADER_BYTES + old->used);
    memcpy((char *)node->block + node->size - offsets, old_offsets, offsets);
}

static void set_offset(struct stream_node *node, uint32_t index, size_t offset) {
    void *at = (char *)node->block + node->size - offsets_bytes(node->block, (size_t)index + 1);
    if (node->block->wide)
        *(uint32_t *)at = (uint32_t)offset;
    else
        *(uint16_t *)at = (uint16_t)offset;
}

/* Moves the entries down over the leading deleted ones, if that frees a third of the bytes. A short capped
 * stream then stays in one small block (bench/run: XADD MAXLEN 5). */
static void reclaim_front(struct stream_node *node) {
    struct node_block *block = node->block;
    uint32_t gone = block->first_live;
    if (!gone) return;
    uint8_t *to = node_entry_start(node, 0), *end = block->bytes + block->used;
    const uint8_t *from = gone < block->count ? node_entry_start(node, gone) : end;
    size_t freed = (size_t)(from - to);
    if (freed < block->used / 3) return;
    memmove(to, from, (size_t)(end - from));
    for (uint32_t i = gone; i < block->count; i++)
        set_offset(node, i - gone, (size_t)(node_entry_start(node, i) - block->bytes) - freed);
    block->used -= (uint32_t)freed;
    block->count -= gone;
    block->first_live = 0;
}

/* Returns where the next `extra` bytes go. */
static uint8_t *reserve(struct stream_node *node, size_t extra) {
    if (UNLIKELY(bytes_in_use(node->block) + extra > node->size)) reclaim_front(node);
    size_t needed = bytes_in_use(node->block) + extra;
    if (UNLIKELY(needed > node->size)) {
        struct node_block *old = node->block;
        relocate(node, MAX(needed, bytes_in_use(old) * 3 / 2));
        mem_free(old);
    }
    return node->block->bytes + node->block->used;
}

static size_t most_entry_bytes(struct entry_words words) {
    return ENTRY_HEAD_MAX + words.bytes + words.count * WORD_HEAD_MAX + sizeof(uint32_t);
}

bool node_has_room(const struct stream_node *node, struct entry_words words, struct node_limits limits) {
    const struct node_block *block = node->block;
    size_t bytes = block->listpack_bytes + listpack_number_bytes(node->live) +
                   listpack_number_bytes(block->appended - node->live) + words.bytes;
    return bytes < STREAM_ENTRY_BYTES_MAX && bytes <= limits.max_bytes - 1 &&
           block->appended <= limits.max_entries - 1 && (block->wide || block->used <= UINT16_MAX);
}

void node_start(struct stream_node *node, struct stream_id id, struct entry_words words,
                struct node_limits limits) {
    if (!node->block) allocate(node, HEADER_BYTES + most_entry_bytes(words));
    size_t field_count = words.count / 2;
    node->first_id = id;
    node->live = 0;
    *node->block = (struct node_block){
        .field_count = (uint32_t)field_count,
        .wide = limits.max_bytes - 1 >= NARROW_NODE_MAX || most_entry_bytes(words) > UINT16_MAX,
        .listpack_bytes =
            LISTPACK_FRAME + listpack_number_bytes((int64_t)field_count) + listpack_number_bytes(0)};
    uint8_t *at = reserve(node, most_entry_bytes(words));
    for (size_t i = 0; i < words.count; i += 2)
        at = write_word(at, words.words[i], &node->block->listpack_bytes);
    node->block->used = (uint32_t)(at - node->block->bytes);
}

/* Also sums the bytes of the values. */
static bool shares_names(const struct node_block *block, struct entry_words words, size_t *value_bytes) {
    if (words.count != (size_t)block->field_count * 2) return false;
    const uint8_t *at = block->bytes;
    char space[INT64_TEXT_MAX];
    for (size_t i = 0; i < words.count; i += 2) {
        if (!str_equal(node_read_word(&at, space), words.words[i])) return false;
        *value_bytes += words.words[i + 1].len;
    }
    return true;
}

void node_append(struct stream_node *node, struct stream_id id, struct entry_words words) {
    struct entry_words stored = {.count = words.count / 2};
    bool shared = shares_names(node->block, words, &stored.bytes);
    if (!shared) stored = words;
    uint8_t *at = reserve(node, most_entry_bytes(stored));
    struct node_block *block = node->block;

    uint64_t ms = id.ms - node->first_id.ms, seq = id.seq - node->first_id.seq;
    uint32_t listpack_bytes = listpack_number_bytes(0) + listpack_number_bytes((int64_t)ms) +
                              listpack_number_bytes((int64_t)seq) +
                              listpack_number_bytes((int64_t)stored.count + (shared ? 3 : 4));
    *at++ = (uint8_t)(MIN(ms, ENTRY_MS_FOLLOWS) << ENTRY_FLAG_BITS | (shared ? 0 : ENTRY_OWN_NAMES));
    if (ms >= ENTRY_MS_FOLLOWS) at = varint_write(at, ms);
    at = varint_write(at, ms ? id.seq : seq);
    if (!shared) {
        at = varint_write(at, words.count / 2);
        listpack_bytes += listpack_number_bytes((int64_t)words.count / 2);
    }
    for (size_t i = shared; i < words.count; i += 1 + shared)
        at = write_word(at, words.words[i], &listpack_bytes);

    set_offset(node, block->count++, block->used);
    block->appended++;
    block->used = (uint32_t)(at - block->bytes);
    block->listpack_bytes += listpack_bytes;
    block->last_id = id;
    node->live++;
}

struct stream_node node_copy(const struct stream_node *node) {
    struct stream_node copy = *node;
    relocate(&copy, bytes_in_use(node->block));
    copy.block->lent = copy.block->left = false;
    return copy;
}

void node_free(const struct stream_node *node) {
    if (UNLIKELY(node->block->lent))
        node->block->left = true;
    else
        mem_free(node->block);
}

void node_make_writable(struct stream_node *node) {
    if (LIKELY(!node->block->lent)) return;
    node->block->left = true;
    *node = node_copy(node);
}

struct stream_node node_close(struct stream_node *node) {
    struct stream_node closed = *node;
    if (mem_good_size(bytes_in_use(node->block)) >= node->size) {
        /* The next node will most likely be as large. */
        node->block = node->size <= REUSED_BLOCK_MAX ? mem_alloc(node->size) : NULL;
        return closed;
    }
    closed = node_copy(node);
    if (node->size > REUSED_BLOCK_MAX) {
        mem_free(node->block);
        node->block = NULL;
    }
    return closed;
}

static struct stream_id id_at(const struct stream_node *node, uint32_t index) {
    struct stream_id id;
    node_read_id(node, node_entry_start(node, index), &id);
    return id;
}

uint32_t node_search(const struct stream_node *node, struct stream_id id) {
    uint32_t low = node->block->first_live, high = node->block->count;
    if (!id_less(node->first_id, id)) return low;
    if (id_less(node->block->last_id, id)) return high;
    if (id_equal(node->block->last_id, id)) return MAX(low, high - 1);
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (id_less(id_at(node, middle), id))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void node_delete(struct stream_node *node, uint32_t index) {
    node_make_writable(node);
    struct node_block *block = node->block;
    *node_entry_start(node, index) |= ENTRY_DELETED;
    node->live--;
    while (block->first_live < block->count && *node_entry_start(node, block->first_live) & ENTRY_DELETED)
        block->first_live++;
}

void node_cut_after(struct stream_node *node, struct stream_id id) {
    struct node_block *block = node->block;
    while (id_less(id, block->last_id)) {
        block->used = (uint32_t)(node_entry_start(node, --block->count) - block->bytes);
        block->last_id = block->count ? id_at(node, block->count - 1) : node->first_id;
    }
    block->first_live = MIN((uint32_t)block->first_live, block->count);
}

void node_prefetch_search(const struct stream_node *node, int round) {
    const char *start = (const char *)node->block;
    if (round == 0) {
        PREFETCH(start);
        for (size_t back = 1; back < MIN(node->size, 4U * CACHE_LINE); back += CACHE_LINE)
            PREFETCH(start + node->size - back);
        return;
    }
    /* The first four steps of the search; the rest fall on or beside these lines. */
    size_t step = MAX(node->block->used / 16, (uint32_t)CACHE_LINE);
    for (size_t offset = step; offset < HEADER_BYTES + node->block->used; offset += step)
        PREFETCH(start + offset);
}

void node_prefetch_append(const struct stream_node *node, int round) {
    const struct node_block *block = node->block;
    if (round == 0) {
        /* All of a short stream, whose front is likely to be trimmed. */
        size_t size = node->size <= SHORT_NODE_MAX ? node->size : 2 * CACHE_LINE;
        for (size_t offset = 0; offset < size; offset += CACHE_LINE) PREFETCH((const char *)block + offset);
        return;
    }
    PREFETCH(block->bytes + block->used);
    PREFETCH((const char *)block + node->size - offsets_bytes(block, block->count + 1));
}
