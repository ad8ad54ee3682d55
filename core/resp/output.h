/* Encoded replies on their way out: bytes, with large values spliced in by reference.
 * All zeros is an empty output. */
#pragma once

#include "core/base/number.h"
#include "core/base/vec.h"
#include "core/memory/blob.h"

/* The most that one reply may copy. Past it, output_overflowed() is true and the bytes are rubbish. */
#define OUTPUT_REPLY_MAX ((size_t)1 << 30)

struct splice {
    size_t at;         /* It goes before this byte, which is always the '\r' that ends its bulk string. */
    struct blob *blob; /* Borrowed. */
    struct str bytes;  /* Within it. */
};

struct output {
    char *bytes;
    size_t len, capacity;
    size_t reply_start;
    bool bounded, overflowed;
    BUFFER_VEC(struct splice) splices;
    size_t spliced_len;
};

/* Bounds all the replies in one bounded output together, except that small ones always fit. */
extern size_t (*output_budget)(void);
/* The most that the reply in progress may copy. */
size_t output_reply_max(const struct output *out);

void output_grow(struct output *out, size_t extra);
/* Each sends these bytes of the blob without a copy: alone, with a line break, or as a bulk string. */
void output_splice(struct output *out, struct blob *blob, struct str bytes);
void output_line_blob(struct output *out, struct blob *blob, struct str bytes);
void output_bulk_blob(struct output *out, struct blob *blob, struct str bytes);
/* Both put something before everything written since `at`. */
void output_insert(struct output *out, size_t at, struct str bytes);
void output_insert_header(struct output *out, size_t at, char type, size_t count);
void output_truncate(struct output *out, size_t len);
/* Copies bytes [from, to) of `source` and takes over the splices among them. Ranges are taken in
 * order; *next_splice, 0 at first, keeps the place. */
void output_take(struct output *out, struct output *source, size_t from, size_t to, size_t *next_splice);
/* Empties it, and keeps its memory unless that is large. */
void output_reset(struct output *out);
void output_free(struct output *out);

static inline size_t output_size(const struct output *out) { return out->len + out->spliced_len; }

/* Room for `extra` more bytes. Write them at the address returned, then call output_commit(). */
static ALWAYS_INLINE char *output_reserve(struct output *out, size_t extra) {
    if (UNLIKELY(out->capacity - out->len <= extra)) output_grow(out, extra);
    return out->bytes + out->len;
}

static inline void output_commit(struct output *out, const char *end) {
    out->len = (size_t)(end - out->bytes);
}

enum { RESP_HEADER_MAX = 1 + INT64_TEXT_MAX + 2, RESP_BULK_OVERHEAD = RESP_HEADER_MAX + 2 };

static inline char *resp_put_crlf(char *at) {
    at[0] = '\r';
    at[1] = '\n';
    return at + 2;
}

static ALWAYS_INLINE char *resp_put_header(char *at, char type, uint64_t number) {
    *at++ = type;
    if (number < 10) {
        *at++ = (char)('0' + number);
    } else if (number < 100) {
        *at++ = (char)('0' + number / 10);
        *at++ = (char)('0' + number % 10);
    } else {
        at += format_uint64(at, number);
    }
    return resp_put_crlf(at);
}

/* Needs text.len + RESP_BULK_OVERHEAD bytes. */
static ALWAYS_INLINE char *resp_put_bulk(char *at, struct str text) {
    at = resp_put_header(at, '$', text.len);
    copy_bytes(at, text.ptr, text.len);
    return resp_put_crlf(at + text.len);
}

static ALWAYS_INLINE void output_raw(struct output *out, struct str bytes) {
    copy_bytes(output_reserve(out, bytes.len), bytes.ptr, bytes.len);
    out->len += bytes.len;
}

static inline void output_header(struct output *out, char type, uint64_t number) {
    output_commit(out, resp_put_header(output_reserve(out, RESP_HEADER_MAX), type, number));
}

static inline void output_bulk(struct output *out, struct str text) {
    output_commit(out, resp_put_bulk(output_reserve(out, text.len + RESP_BULK_OVERHEAD), text));
}

static inline void output_int(struct output *out, int64_t value) {
    char *at = output_reserve(out, RESP_HEADER_MAX);
    *at++ = ':';
    output_commit(out, resp_put_crlf(at + format_int64(at, value)));
}

static inline void output_command(struct output *out, const struct str *argv, size_t argc) {
    output_header(out, '*', argc);
    for (size_t i = 0; i < argc; i++) output_bulk(out, argv[i]);
}
