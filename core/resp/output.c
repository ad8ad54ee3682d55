#include "core/resp/output.h"

enum { CAPACITY_FIRST = 1024, CAPACITY_KEPT_MAX = 1 << 20, SMALL_REPLY_BYTES = 64 << 10 };

static size_t no_budget(void) { return SIZE_MAX; }
size_t (*output_budget)(void) = no_budget;

size_t output_reply_max(const struct output *out) {
    size_t budget = output_budget(), left = budget - MIN(budget, out->reply_start);
    return MIN(MAX(left, (size_t)SMALL_REPLY_BYTES), OUTPUT_REPLY_MAX);
}

void output_grow(struct output *out, size_t extra) {
    if (out->bounded && out->len - out->reply_start + extra > output_reply_max(out)) {
        /* The writer may go on; it overwrites what it wrote before. */
        out->overflowed = true;
        output_truncate(out, out->reply_start);
        if (out->capacity - out->len > extra) return;
    }
    size_t wanted = MAX(out->capacity * 2, (size_t)CAPACITY_FIRST);
    if (out->bounded)
        wanted = MIN(wanted, out->reply_start + MAX(output_reply_max(out), out->reply_start / 8));
    out->capacity = mem_good_size(MAX(wanted, out->len + extra + RESP_BULK_OVERHEAD));
    out->bytes = mem_realloc_buffer(out->bytes, out->capacity);
}

static void add_splice(struct output *out, struct splice splice) {
    *VEC_PUSH(&out->splices) = splice;
    out->spliced_len += splice.bytes.len;
}

void output_splice(struct output *out, struct blob *blob, struct str bytes) {
    add_splice(out, (struct splice){out->len, blob_borrow(blob), bytes});
}

void output_line_blob(struct output *out, struct blob *blob, struct str bytes) {
    char *at = output_reserve(out, 2);
    output_splice(out, blob, bytes);
    output_commit(out, resp_put_crlf(at));
}

void output_bulk_blob(struct output *out, struct blob *blob, struct str bytes) {
    output_header(out, '$', bytes.len);
    output_line_blob(out, blob, bytes);
}

void output_insert(struct output *out, size_t at, struct str bytes) {
    size_t len = bytes.len;
    output_reserve(out, len);
    if (out->overflowed) return;
    memmove(out->bytes + at + len, out->bytes + at, out->len - at);
    memcpy(out->bytes + at, bytes.ptr, len);
    out->len += len;
    for (size_t i = out->splices.count; i > 0 && out->splices.items[i - 1].at >= at; i--)
        out->splices.items[i - 1].at += len;
}

void output_insert_header(struct output *out, size_t at, char type, size_t count) {
    char header[RESP_HEADER_MAX];
    output_insert(out, at, (struct str){header, (size_t)(resp_put_header(header, type, count) - header)});
}

void output_truncate(struct output *out, size_t len) {
    out->len = MIN(out->len, len);
    while (out->splices.count && out->splices.items[out->splices.count - 1].at >= len) {
        const struct splice *splice = &out->splices.items[--out->splices.count];
        if (!splice->blob) continue; /* output_take() gave it away. */
        out->spliced_len -= splice->bytes.len;
        blob_return(splice->blob);
    }
}

void output_take(struct output *out, struct output *source, size_t from, size_t to, size_t *next_splice) {
    for (; *next_splice < source->splices.count; ++*next_splice) {
        struct splice *splice = &source->splices.items[*next_splice];
        if (splice->at >= to) break;
        if (splice->at < from) continue;
        add_splice(out, (struct splice){out->len + (splice->at - from), splice->blob, splice->bytes});
        source->spliced_len -= splice->bytes.len;
        splice->blob = NULL;
    }
    if (to > from) output_raw(out, (struct str){source->bytes + from, to - from});
}

void output_free(struct output *out) {
    output_truncate(out, 0);
    mem_free_buffer(out->bytes);
    VEC_FREE(&out->splices);
    *out = (struct output){.bounded = out->bounded};
}

void output_reset(struct output *out) {
    output_truncate(out, 0);
    out->reply_start = 0;
    if (out->capacity > CAPACITY_KEPT_MAX) output_free(out);
}
