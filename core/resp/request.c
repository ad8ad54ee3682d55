#include "core/resp/request.h"

#include <stdio.h>

#include "core/base/number.h"
#include "core/resp/words.h"

SETTING(proto_max_bulk_len, .name = "proto-max-bulk-len", .type = SETTING_BYTES, .min = 1 << 20,
        .max = UINT32_MAX, .initial = "512mb", .flags = SETTING_LIVE,
        .doc = "The longest argument, and the longest string value.");

enum { STRANGER_ARGS_MAX = 10, STRANGER_BULK_MAX = 16 << 10 };

static enum request_status broken(struct request *request, const char *error) {
    request->error = error;
    return REQUEST_BROKEN;
}

static NOINLINE enum request_status read_any_number(const char **at, const char *end, int64_t *number,
                                                    struct request *request) {
    bool is_count = **at == '*';
    size_t left = (size_t)(end - *at);
    const char *cr = memchr(*at, '\r', MIN(left, (size_t)REQUEST_LINE_MAX + 1));
    if (!cr && left > REQUEST_LINE_MAX)
        return broken(request, is_count ? "too big mbulk count string" : "too big bulk count string");
    if (!cr || cr + 1 == end) return REQUEST_INCOMPLETE;
    if (cr[1] != '\n' || !parse_int64((struct str){*at + 1, (size_t)(cr - *at - 1)}, number))
        return broken(request, is_count ? "invalid multibulk length" : "invalid bulk length");
    *at = cr + 2;
    return REQUEST_COMPLETE;
}

/* Reads the line at *at, a type byte and a number, and moves past it. */
static ALWAYS_INLINE enum request_status read_number(const char **at, const char *end, int64_t *number,
                                                     struct request *request) {
    const char *p = *at;
    size_t short_number;
    if (LIKELY(end - p >= REQUEST_ARG_LEN_MIN && request_read_short_line(at, *p, &short_number)))
        return *number = (int64_t)short_number, REQUEST_COMPLETE;
    int64_t slow_number = 0; /* Copies, so that the caller's own can stay in registers. */
    enum request_status status = read_any_number(&p, end, &slow_number, request);
    *at = p;
    *number = slow_number;
    return status;
}

static NOINLINE enum request_status not_a_bulk(struct str rest, struct arena *arena,
                                               struct request *request) {
    enum { ROOM = 32 };
    char *error = arena_alloc(arena, ROOM);
    snprintf(error, ROOM, "expected '$', got '%c'", rest.ptr[0]);
    return broken(request, error);
}

/* Reads `left` arguments from `at`, into argv unless that is NULL. */
static ALWAYS_INLINE enum request_status read_args(struct request_parser *parser, struct str input,
                                                   const char *at, int64_t left, struct str *argv,
                                                   enum request_source source, struct arena *arena,
                                                   struct request *request) {
    const char *end = input.ptr + input.len;
    uint64_t longest = source == FROM_CLIENT     ? (uint64_t)setting_proto_max_bulk_len.number
                       : source == FROM_STRANGER ? STRANGER_BULK_MAX
                                                 : UINT32_MAX;
    for (; left > 0; left--) {
        const char *bytes = at;
        int64_t len = 0;
        if (UNLIKELY(at < end && *at != '$')) return not_a_bulk((struct str){at, 1}, arena, request);
        enum request_status status = at < end ? read_number(&bytes, end, &len, request) : REQUEST_INCOMPLETE;
        if (UNLIKELY(status == REQUEST_BROKEN)) return status;
        if (UNLIKELY((uint64_t)len > longest)) {
            bool invalid = len < 0 || len > setting_proto_max_bulk_len.number;
            return broken(request, invalid ? "invalid bulk length" : "unauthenticated bulk length");
        }
        if (UNLIKELY(status == REQUEST_INCOMPLETE || end - bytes < len + 2)) {
            size_t needed =
                status == REQUEST_INCOMPLETE ? input.len + 1 : (size_t)(bytes - input.ptr + len + 2);
            *parser = (struct request_parser){(size_t)(at - input.ptr), left, needed};
            return REQUEST_INCOMPLETE;
        }
        if (UNLIKELY(memcmp(bytes + len, "\r\n", 2) != 0)) return broken(request, "invalid CRLF in request");
        if (argv) *argv++ = (struct str){bytes, (size_t)len};
        at = bytes + len + 2;
    }
    request->len = (size_t)(at - input.ptr);
    return REQUEST_COMPLETE;
}

static NOINLINE enum request_status skim_args(struct request_parser *parser, struct str input, size_t from,
                                              int64_t left, enum request_source source, struct arena *arena,
                                              struct request *request) {
    *parser = (struct request_parser){0};
    return read_args(parser, input, input.ptr + from, left, NULL, source, arena, request);
}

static NOINLINE enum request_status parse_inline(struct request_parser *parser, struct str input,
                                                 struct arena *arena, struct request *request) {
    size_t searched = MIN(input.len, (size_t)REQUEST_LINE_MAX + 2);
    const char *newline = memchr(input.ptr + parser->checked, '\n', searched - parser->checked);
    if (!newline) {
        *parser = (struct request_parser){.checked = searched, .needed = input.len + 1};
        return input.len > REQUEST_LINE_MAX ? broken(request, "too big inline request") : REQUEST_INCOMPLETE;
    }
    *parser = (struct request_parser){0};
    struct str line = {input.ptr, (size_t)(newline - input.ptr)};
    request->len = line.len + 1;
    request->is_inline = true;
    if (line.len && newline[-1] == '\r') line.len--;
    if (words_split(line, arena, &request->argv, &request->argc)) return REQUEST_COMPLETE;
    return broken(request, "unbalanced quotes in request");
}

enum request_status request_parse_any(struct request_parser *parser, struct str input,
                                      enum request_source source, struct arena *arena,
                                      struct request *request) {
    if (UNLIKELY(!input.len || input.len < parser->needed)) return REQUEST_INCOMPLETE;
    if (UNLIKELY(input.ptr[0] != '*')) return parse_inline(parser, input, arena, request);
    enum request_status status;
    if (UNLIKELY(parser->needed)) {
        struct request_parser resumed = *parser;
        *parser = (struct request_parser){0};
        if (resumed.args_left) {
            status = skim_args(parser, input, resumed.checked, resumed.args_left, source, arena, request);
            if (status != REQUEST_COMPLETE) return status;
        }
    }

    const char *at = input.ptr;
    int64_t count;
    status = read_number(&at, input.ptr + input.len, &count, request);
    if (UNLIKELY(status == REQUEST_INCOMPLETE)) parser->needed = input.len + 1;
    if (UNLIKELY(status != REQUEST_COMPLETE)) return status;
    if (UNLIKELY(count > INT32_MAX)) return broken(request, "invalid multibulk length");
    if (UNLIKELY(source == FROM_STRANGER && count > STRANGER_ARGS_MAX))
        return broken(request, "unauthenticated multibulk length");

    size_t header_len = (size_t)(at - input.ptr);
    request->argc = (int)MAX(count, 0);
    /* The array is made only when its arguments may all be here. */
    if (UNLIKELY((size_t)request->argc * REQUEST_ARG_LEN_MIN > input.len - header_len))
        return skim_args(parser, input, header_len, count, source, arena, request);
    request->argv = arena_alloc(arena, (size_t)request->argc * sizeof *request->argv);
    return read_args(parser, input, at, count, request->argv, source, arena, request);
}
