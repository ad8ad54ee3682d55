/* Reads commands, in RESP or inline, from bytes that may arrive in any pieces. */
#pragma once

#include "core/config/setting.h"
#include "core/memory/arena.h"

extern struct setting setting_proto_max_bulk_len;

enum { REQUEST_LINE_MAX = 64 << 10, REQUEST_ARG_LEN_MIN = sizeof "$0\r\n\r\n" - 1 };

/* Remembers how far an incomplete command has been checked, so that each byte is looked at three times at
 * most. All zeros at first. */
struct request_parser {
    size_t checked;
    int64_t args_left;
    size_t needed; /* The command is at least this long. */
};

enum request_status { REQUEST_COMPLETE, REQUEST_INCOMPLETE, REQUEST_BROKEN };

enum request_source {
    FROM_CLIENT,
    FROM_STRANGER, /* It has yet to authenticate, and gets small limits. */
    FROM_LOG,      /* It was accepted once, whatever the limits are now. */
};

struct request {
    struct str *argv; /* Made in the arena. They point into the input, or for inline commands the arena. */
    int argc;         /* 0 for an empty line or array, which gets no reply. */
    bool is_inline;
    size_t len;
    const char *error; /* What follows "Protocol error: ". */
};

enum request_status request_parse_any(struct request_parser *parser, struct str input,
                                      enum request_source source, struct arena *arena,
                                      struct request *request);

/* Reads a line of this type with a number below 1,000, and moves past it. Six bytes at *at are readable. */
static ALWAYS_INLINE bool request_read_short_line(const char **at, char type, size_t *number) {
    const char *p = *at;
    size_t a = (size_t)(unsigned char)p[1] - '0', b = (size_t)(unsigned char)p[2] - '0';
    if (UNLIKELY(*p != type || a > 9)) return false;
    if (memcmp(p + 2, "\r\n", 2) == 0) return *number = a, *at = p + 4, true;
    if (UNLIKELY(!a || b > 9)) return false;
    if (memcmp(p + 3, "\r\n", 2) == 0) return *number = a * 10 + b, *at = p + 5, true;
    size_t c = (size_t)(unsigned char)p[3] - '0';
    return c <= 9 && memcmp(p + 4, "\r\n", 2) == 0 && (*number = a * 100 + b * 10 + c, *at = p + 6, true);
}

/* Takes a command only if it is whole, sound and short, which leaves nothing to remember or report
 * (bench/run: GET and SET). */
static ALWAYS_INLINE bool request_parse_short(struct str input, struct arena *arena,
                                              struct request *request) {
    if (UNLIKELY(input.len < REQUEST_ARG_LEN_MIN)) return false;
    const char *at = input.ptr, *end = at + input.len;
    size_t count = 0, len = 0;
    if (UNLIKELY(!request_read_short_line(&at, '*', &count) || count * sizeof(struct str) >= arena->left))
        return false;
    struct str *argv = (struct str *)(void *)arena->next;
    for (struct str *arg = argv; arg < argv + count; arg++) {
        if (UNLIKELY(end - at < REQUEST_ARG_LEN_MIN || !request_read_short_line(&at, '$', &len) ||
                     (size_t)(end - at) < len + 2 || memcmp(at + len, "\r\n", 2) != 0))
            return false;
        *arg = (struct str){at, len};
        at += len + 2;
    }
    arena_take(arena, count * sizeof *argv);
    *request = (struct request){.argv = argv, .argc = (int)count, .len = (size_t)(at - input.ptr)};
    return true;
}

/* `input` starts at a command's first byte. */
static ALWAYS_INLINE enum request_status request_parse(struct request_parser *parser, struct str input,
                                                       enum request_source source, struct arena *arena,
                                                       struct request *request) {
    if (LIKELY(!parser->needed && source != FROM_STRANGER && request_parse_short(input, arena, request)))
        return REQUEST_COMPLETE;
    struct request any = {0}; /* A copy, so that the caller's own can stay in registers. */
    enum request_status status = request_parse_any(parser, input, source, arena, &any);
    *request = any;
    return status;
}
