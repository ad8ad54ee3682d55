#include "store/rdb/input.h"

#include <lzf.h>

#include "core/memory/blob.h"

#define FAULT_COMPRESSION "a compressed string is damaged"

/* A longer string has to prove its length before it is given the memory. */
enum { TRUSTED_LEN_MAX = 64 << 10 };

static uint64_t expanded_len(struct str compressed) {
    enum { LITERALS_MAX = 32, RUN_SHIFT = 5, RUN_CONTINUES = 7, RUN_MIN = 2 };
    struct rdb_input in = rdb_input_of(compressed, NULL);
    uint64_t len = 0;
    while (rdb_left(&in)) {
        unsigned control = rdb_get_byte(&in), run = control >> RUN_SHIFT;
        if (control < LITERALS_MAX) {
            len += rdb_get_bytes(&in, control + 1).len;
        } else {
            len += RUN_MIN + run + (run == RUN_CONTINUES ? rdb_get_byte(&in) : 0);
            rdb_get_byte(&in);
        }
    }
    return len;
}

static struct str get_compressed(struct rdb_input *in) {
    uint64_t compressed_len = rdb_get_length(in), len = rdb_get_length(in);
    struct str compressed = rdb_get_bytes(in, compressed_len);
    bool plausible = compressed.len - 1 < BLOB_LEN_MAX && len - 1 < BLOB_LEN_MAX &&
                     (len <= TRUSTED_LEN_MAX || len == expanded_len(compressed));
    if (!rdb_check(in, plausible, FAULT_COMPRESSION)) return STR("");
    char *text = arena_alloc(in->arena, len);
    bool whole = lzf_decompress(compressed.ptr, (unsigned)compressed.len, text, (unsigned)len) == len;
    return rdb_check(in, whole, FAULT_COMPRESSION) ? (struct str){text, len} : STR("");
}

struct packed_item rdb_finish_long_item(struct rdb_input *in, unsigned first) {
    switch (first) {
    case RDB_INT_8: return packed_int(rdb_get_signed(in, 1));
    case RDB_INT_16: return packed_int(rdb_get_signed(in, 2));
    case RDB_INT_32: return packed_int(rdb_get_signed(in, 4));
    case RDB_LZF: return packed_raw(get_compressed(in));
    default: {
        uint64_t len = rdb_finish_length(in, first);
        rdb_check(in, len <= BLOB_LEN_MAX, "a string is longer than 4 GB");
        return packed_raw(rdb_get_bytes(in, len));
    }
    }
}
