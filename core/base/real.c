#include "core/base/real.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "core/base/buf.h"
#include "core/base/decimal.h"
#include "core/base/number.h"

static bool parse_common(struct str text, double *value) {
    int64_t whole;
    if (parse_int64(text, &whole)) {
        *value = (double)whole;
        return true;
    }
    if (STR_IS(text, "+inf") || STR_IS(text, "-inf")) {
        *value = text.ptr[0] == '-' ? -INFINITY : INFINITY;
        return true;
    }
    /* Any other result might be an overflow or an underflow, which strtod() reports. */
    return decimal_parse(text.ptr, text.len, value) && isnormal(*value);
}

struct rare_parse {
    size_t used;
    bool out_of_range;
};

static NOINLINE struct rare_parse parse_rare(struct str text, double *value) {
    struct buf terminated = {0};
    buf_append(&terminated, text);
    *buf_reserve(&terminated, 1) = '\0';
    char *end;
    errno = 0;
    *value = strtod(terminated.ptr, &end);
    struct rare_parse parse = {(size_t)(end - terminated.ptr),
                               errno == ERANGE && (isinf(*value) || *value == 0)};
    buf_free(&terminated);
    return parse;
}

bool parse_double(struct str text, double *value) {
    if (LIKELY(parse_common(text, value))) return true;
    if (text.len == 0 || isspace((unsigned char)text.ptr[0])) return false;
    struct rare_parse parse = parse_rare(text, value);
    return parse.used == text.len && !parse.out_of_range && !isnan(*value);
}

bool parse_double_leniently(struct str text, double *value) {
    if (LIKELY(parse_common(text, value))) return true;
    size_t used = parse_rare(text, value).used;
    return (used == text.len || text.ptr[used] == '\0') && !isnan(*value);
}

static char *put_bytes(char *at, const char *bytes, int count) { return mempcpy(at, bytes, (size_t)count); }
static char *put_zeros(char *at, int count) { return (char *)memset(at, '0', (size_t)count) + count; }

static NOINLINE char *put_positive(char *at, double value) {
    if (isinf(value)) return put_bytes(at, "inf", 3);
    if (value == 0) return put_zeros(at, 1);

    char digits[DECIMAL_DIGITS_MAX + 1];
    int exponent, count = decimal_digits(value, digits, &exponent);
    int before_point = count + exponent, magnitude = before_point - 1;
    if (exponent >= 0 && exponent < 8) return put_zeros(put_bytes(at, digits, count), exponent);
    if (exponent < 0 && (exponent > -7 || abs(magnitude) < 4)) {
        if (before_point <= 0)
            return put_bytes(put_zeros(put_bytes(at, "0.", 2), -before_point), digits, count);
        at = put_bytes(at, digits, before_point);
        *at++ = '.';
        return put_bytes(at, digits + before_point, -exponent);
    }
    *at++ = digits[0];
    if (count > 1) *at++ = '.';
    at = put_bytes(at, digits + 1, count - 1);
    at = put_bytes(at, magnitude < 0 ? "e-" : "e+", 2);
    return at + format_uint64(at, (uint64_t)abs(magnitude));
}

size_t format_double(char *out, double value) {
    int64_t whole;
    if (double_as_int64(value, &whole) && (whole || !signbit(value))) return format_int64(out, whole);
    if (isnan(value)) return (size_t)(put_bytes(out, "nan", 3) - out);
    *out = '-';
    return (size_t)(put_positive(out + (signbit(value) != 0), fabs(value)) - out);
}

size_t format_double_fully(char *out, double value) { return decimal_print_17g(out, DOUBLE_TEXT_MAX, value); }
