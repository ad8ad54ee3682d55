#include "store/rdb/put.h"

#include <lzf.h>

#include "core/config/setting.h"

SETTING(rdbcompression, .name = "rdbcompression", .type = SETTING_BOOL, .initial = "yes",
        .flags = SETTING_LIVE,
        .doc = "Whether strings of up to 32 KB are compressed: in a snapshot if that saves an eighth, by "
               "DUMP if half.");

enum {
    LENGTH_BYTES_MAX = 9,
    INT32_TEXT_MAX = 11,
    COMPRESSED_LEN_MIN = 40,
    COMPRESSED_LEN_MAX = 32 << 10, /* A string is compressed at one go, and a longer one would stall. */
    COMPRESSED_HEADER_MAX = 1 + 5 + 5,
    MISSES_MAX = 12,
    TRIAL_LEN = 2 << 10,
    SPLICED_LEN_MIN = 16 << 10,
};

static inline char *write_length(char *at, uint64_t length) {
    if (LIKELY(length < RDB_LEN_14)) {
        *at++ = (char)length;
    } else if (length < 1 << 14) {
        *at++ = (char)(RDB_LEN_14 | length >> 8);
        *at++ = (char)length;
    } else if (length <= UINT32_MAX) {
        *at++ = (char)RDB_LEN_32;
        at = mempcpy(at, &(uint32_t){__builtin_bswap32((uint32_t)length)}, sizeof(uint32_t));
    } else {
        *at++ = (char)RDB_LEN_64;
        at = mempcpy(at, &(uint64_t){__builtin_bswap64(length)}, sizeof length);
    }
    return at;
}

void rdb_put_length(struct rdb_writer *writer, uint64_t length) {
    output_commit(writer->out, write_length(output_reserve(writer->out, LENGTH_BYTES_MAX), length));
}

static inline void put_verbatim(struct output *out, struct str text) {
    char *at = write_length(output_reserve(out, LENGTH_BYTES_MAX + text.len), text.len);
    copy_bytes(at, text.ptr, text.len);
    output_commit(out, at + text.len);
}

static void put_number(struct output *out, int64_t number) {
    if (number != (int32_t)number) return put_verbatim(out, INT_STR(number));
    unsigned width_log = (number != (int8_t)number) + (number != (int16_t)number);
    char *at = output_reserve(out, 1 + sizeof number);
    *at = (char)(RDB_INT_8 + width_log);
    memcpy(at + 1, &number, sizeof number);
    output_commit(out, at + 1 + (1 << width_log));
}

/* A long string is judged by its middle first (bench/run commands: DUMP). */
static bool is_promising(struct str text, char *space) {
    return text.len < 4 * (size_t)TRIAL_LEN ||
           lzf_compress(text.ptr + text.len / 2, TRIAL_LEN, space, TRIAL_LEN - TRIAL_LEN / 32);
}

/* A payload is made at one go while other clients wait, and what compresses poorly also compresses slowest: 9
 * ms for 3 MB, to save less than one on a 10 Gb link (bench/run commands: DUMP). */
static size_t least_saving(const struct rdb_writer *writer, size_t len) {
    return writer->is_payload ? len / 2 : len / 8;
}

/* Neighbouring strings tend to be alike, so each miss in a row lets more of them pass untried. */
static bool put_compressed(struct rdb_writer *writer, struct str text) {
    if (text.len - COMPRESSED_LEN_MIN > COMPRESSED_LEN_MAX - COMPRESSED_LEN_MIN) return false;
    if (!setting_rdbcompression.number) return false;
    if (writer->untried) {
        writer->untried--;
        return false;
    }
    char *at = output_reserve(writer->out, COMPRESSED_HEADER_MAX + text.len);
    const char *packed = at + COMPRESSED_HEADER_MAX;
    unsigned len = is_promising(text, at)
                       ? lzf_compress(text.ptr, (unsigned)text.len, at + COMPRESSED_HEADER_MAX,
                                      (unsigned)(text.len - least_saving(writer, text.len)))
                       : 0;
    if (!len) {
        writer->misses += writer->misses < MISSES_MAX;
        writer->untried = (1U << writer->misses / 2) - 1;
        return false;
    }
    writer->misses = 0;
    *at = (char)RDB_LZF;
    at = write_length(write_length(at + 1, len), text.len);
    memmove(at, packed, len);
    output_commit(writer->out, at + len);
    return true;
}

void rdb_put_string(struct rdb_writer *writer, struct str text) {
    int64_t number;
    if (text.len - 1 < INT32_TEXT_MAX && text.ptr[0] <= '9' && parse_int64(text, &number))
        put_number(writer->out, number);
    else if (!put_compressed(writer, text))
        put_verbatim(writer->out, text);
}

void rdb_put_item(struct rdb_writer *writer, struct packed_item item) {
    if (item.ptr)
        rdb_put_string(writer, (struct str){item.ptr, item.len});
    else
        put_number(writer->out, item.number);
}

void rdb_put_blob(struct rdb_writer *writer, struct blob *blob) {
    if (blob->len < SPLICED_LEN_MIN || writer->is_payload) return rdb_put_string(writer, blob_str(blob));
    if (put_compressed(writer, blob_str(blob))) return;
    rdb_put_length(writer, blob->len);
    output_splice(writer->out, blob, blob_str(blob));
}
