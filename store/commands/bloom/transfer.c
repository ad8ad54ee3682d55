/* Copying a Bloom filter through a client, a chunk at a time.
 *
 * The header goes with iterator 1. Every other chunk is a run of pieces and a checksum, and goes with one
 * more than the number of the piece after it. Runs begin at multiples of CHUNK_PIECES. */
#include "core/base/hash.h"
#include "store/commands/bloom/open.h"
#include "store/memory/budget.h"
#include "store/types/bloom/header.h"

enum { HEADER_ITERATOR = 1, CHUNK_PIECES = 64, CHECKSUM_LEN = sizeof(uint64_t) };

/* The seed ties a chunk to its place, in a filter of its own kind. */
static uint64_t checksum_of(const struct bloom *bloom, uint32_t first, struct str bits) {
    return XXH3_64bits_withSeed(bits.ptr, bits.len,
                                bloom->seed + (bloom->layers->geometry.blocks << 28) + first);
}

static size_t run_len(const struct bloom *bloom, uint32_t first, uint32_t end) {
    size_t len = 0;
    while (first < end) len += bloom_piece(bloom, first++).len;
    return len;
}

static void reply_header(struct call *c, const struct bloom *bloom) {
    struct buf header = {0};
    bloom_write_header(bloom, &header);
    reply_int(c, HEADER_ITERATOR);
    reply_bulk(c, buf_str(&header));
    buf_free(&header);
}

static void reply_run(struct call *c, const struct bloom *bloom, uint32_t first) {
    uint32_t end = MIN(first + CHUNK_PIECES, bloom_piece_count(bloom));
    size_t len = run_len(bloom, first, end);
    reply_int(c, (int64_t)end + HEADER_ITERATOR);
    output_header(c->out, '$', len + CHECKSUM_LEN);
    char *bits = output_reserve(c->out, len + CHECKSUM_LEN + 2), *at = bits;
    for (uint32_t piece = first; piece < end; piece++) {
        struct str own = bloom_piece(bloom, piece);
        at = mempcpy(at, own.ptr, own.len);
    }
    at = mempcpy(at, &(uint64_t){checksum_of(bloom, first, (struct str){bits, len})}, CHECKSUM_LEN);
    output_commit(c->out, resp_put_crlf(at));
}

static void cmd_bf_scandump(struct call *c) {
    struct key key = call_key(c, 1);
    const struct bloom *bloom = filter_require(&key);
    int64_t iterator;
    if (!bloom || !arg_int64_in(c, 2, INT64_MIN, INT64_MAX, "Second argument must be numeric", &iterator))
        return;
    reply_array(c, 2);
    if (!iterator) return reply_header(c, bloom);
    uint64_t next = (uint64_t)iterator - HEADER_ITERATOR;
    if (next < bloom_piece_count(bloom)) return reply_run(c, bloom, (uint32_t)(next - next % CHUNK_PIECES));
    reply_int(c, 0);
    reply_bulk(c, STR(""));
}
COMMAND(bf_scandump, .name = "bf.scandump", .handler = cmd_bf_scandump, .arity = 3,
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_BLOOM, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        .docs = {"bf", "1.0.0", "O(1)", "key iterator:int",
                 "Read a Bloom filter in chunks, for BF.LOADCHUNK."});

/* Both return the error, or NULL. */

static const char *load_header(const struct key *key, struct str header) {
    uint64_t bytes = bloom_check_header(header);
    if (!bytes) return "ERR received bad data";
    struct bloom *bloom = budget_could_hold(key->call, bytes) ? bloom_of_header(header) : NULL;
    if (!bloom) return ERR_FILTER_MEMORY;
    db_set_value(key, KIND_BLOOM, bloom, DEADLINE_NONE);
    return NULL;
}

/* Bits are only ever set, so an item that was added meanwhile stays. */
static const char *load_run(struct bloom *bloom, int64_t iterator, struct str chunk) {
    if (iterator <= HEADER_ITERATOR || iterator - HEADER_ITERATOR > bloom_piece_count(bloom))
        return "ERR invalid offset - no link found";
    uint32_t end = (uint32_t)(iterator - HEADER_ITERATOR), first = (end - 1) / CHUNK_PIECES * CHUNK_PIECES;
    struct str bits = {chunk.ptr, run_len(bloom, first, end)};
    if (chunk.len != bits.len + CHECKSUM_LEN ||
        memcmp(bits.ptr + bits.len, &(uint64_t){checksum_of(bloom, first, bits)}, CHECKSUM_LEN) != 0)
        return "ERR received bad data";
    for (uint32_t piece = first; piece < end; piece++) {
        bloom_merge_piece(bloom, piece, bits.ptr);
        bits.ptr += bloom_piece(bloom, piece).len;
    }
    return NULL;
}

static void cmd_bf_loadchunk(struct call *c) {
    int64_t iterator;
    if (!arg_int64_in(c, 2, INT64_MIN, INT64_MAX, "ERR Second argument must be numeric", &iterator)) return;
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!db_find_kind(&key, KIND_BLOOM, &entry)) return;
    const char *error = iterator == HEADER_ITERATOR
                            ? (entry ? "ERR item exists" : load_header(&key, c->argv[3]))
                        : entry ? load_run(entry_value(entry), iterator, c->argv[3])
                                : ERR_NO_FILTER;
    if (error) return reply_error(c, error);
    effect_changed(&key, EVENT_GENERIC, NULL);
    reply_ok(c);
}
COMMAND(bf_loadchunk, .name = "bf.loadchunk", .handler = cmd_bf_loadchunk, .arity = 4,
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_BLOOM, .keys = {KEY_AT(1, KEY_RW | KEY_INSERT)},
        .docs = {"bf", "1.0.0", "O(1)", "key iterator:int data",
                 "Rebuild a Bloom filter from what BF.SCANDUMP gave on a Gyre server."});
