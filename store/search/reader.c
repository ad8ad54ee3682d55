#include "store/search/reader.h"

#include "core/base/number.h"
#include "core/base/real.h"

bool reader_fail(struct reader *r, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buf_vprintf(r->why, format, args);
    va_end(args);
    return false;
}

bool reader_refuse(struct reader *r, const char *what, struct str word) {
    return reader_fail(r, "Unknown or unsupported %s `%.*s`", what, QUOTED(word));
}

bool reader_refuse_next(struct reader *r) { return reader_refuse(r, "argument", r->argv[r->at]); }

bool reader_take(struct reader *r, const char *keyword) {
    if (!reader_has_more(r) || !str_equal_nocase(r->argv[r->at], str_of(keyword))) return false;
    r->option = keyword;
    r->at++;
    return true;
}

static bool fail_option(struct reader *r, const char *fault) {
    return reader_fail(r, "Bad arguments for %s: %s", r->option, fault);
}

bool reader_text(struct reader *r, struct str *text) {
    *text = reader_has_more(r) ? r->argv[r->at] : STR("");
    return r->at++ < r->argc || fail_option(r, "an argument is missing");
}

bool reader_int(struct reader *r, int64_t min, int64_t max, int64_t *value) {
    struct str text;
    *value = 0;
    if (!reader_text(r, &text)) return false;
    if (!parse_int64(text, value)) return fail_option(r, "an integer was expected");
    return (*value >= min && *value <= max) || fail_option(r, "a number is out of range");
}

bool reader_double(struct reader *r, double min, double max, double *value) {
    struct str text;
    if (!reader_text(r, &text)) return false;
    if (!parse_double(text, value)) return fail_option(r, "a number was expected");
    return (*value >= min && *value <= max) || fail_option(r, "a number is out of range");
}

bool reader_list(struct reader *r, struct str_list *list) {
    int64_t count;
    *list = (struct str_list){r->argv};
    if (!reader_int(r, 0, INT64_MAX, &count)) return false;
    if (count > r->argc - r->at) return fail_option(r, "there are fewer arguments than its count says");
    *list = (struct str_list){r->argv + r->at, (size_t)count};
    r->at += (int)count;
    return true;
}

bool reader_nested(struct reader *r, struct reader *nested) {
    struct str_list list;
    bool read = reader_list(r, &list);
    *nested = (struct reader){list.items, (int)list.count, 0, r->why, r->option};
    return read;
}
