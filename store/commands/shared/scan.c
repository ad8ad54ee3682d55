#include "store/commands/shared/scan.h"

#include <errno.h>
#include <stdlib.h>

#include "store/commands/shared/replies.h"
#include "store/exec/args.h"

enum { DEFAULT_COUNT = 10 };

/* Redis takes whatever strtoull() takes, except a plain negative number. */
static bool parse_cursor(struct call *c, struct str text, uint64_t *cursor) {
    int64_t plain;
    if (parse_int64(text, &plain)) {
        *cursor = (uint64_t)plain;
        return plain >= 0;
    }
    char *terminated = call_scratch(c, text.len + 1), *end;
    memcpy(terminated, text.ptr, text.len);
    terminated[text.len] = '\0';
    errno = 0;
    *cursor = strtoull(terminated, &end, 10);
    return errno == 0 && end != terminated && *end == '\0';
}

bool scan_begin(struct call *c, int cursor_index, struct scan *scan) {
    *scan = (struct scan){.call = c, .count = DEFAULT_COUNT, .mark = reply_mark(c)};
    return parse_cursor(c, c->argv[cursor_index], &scan->cursor) || refuse(c, "ERR invalid cursor");
}

bool scan_parse_options(struct scan *scan, int first, unsigned takes) {
    struct call *c = scan->call;
    for (int i = first; i < c->argc; i++) {
        struct str word = c->argv[i];
        bool has_value = i + 1 < c->argc;
        if (has_value && STR_IS(word, "COUNT")) {
            int64_t count;
            if (!arg_int64(c, ++i, &count)) return false;
            if (count < 1) return refuse(c, ERR_SYNTAX);
            scan->count = (size_t)count;
        } else if (has_value && STR_IS(word, "MATCH")) {
            scan_set_pattern(scan, &c->argv[++i]);
        } else if (has_value && (takes & SCAN_TAKES_TYPE) && STR_IS(word, "TYPE")) {
            scan->type = &c->argv[++i];
        } else if (STR_IS(word, "NOVALUES")) {
            if (!(takes & SCAN_TAKES_NOVALUES))
                return refuse(c, "ERR NOVALUES option can only be used in HSCAN");
            scan->no_values = true;
        } else {
            return refuse(c, ERR_SYNTAX);
        }
    }
    return true;
}

void scan_finish(struct scan *scan, uint64_t next_cursor) {
    char digits[INT64_TEXT_MAX], head[3 * RESP_HEADER_MAX + INT64_TEXT_MAX + 2];
    char *end = resp_put_header(head, '*', 2);
    end = resp_put_bulk(end, (struct str){digits, format_uint64(digits, next_cursor)});
    end = resp_put_header(end, '*', scan->replied);
    output_insert(scan->call->out, scan->mark, (struct str){head, (size_t)(end - head)});
}
