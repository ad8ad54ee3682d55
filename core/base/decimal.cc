#include "core/base/decimal.h"

#include <charconv>
#include <fast_float/fast_float.h>
#include <nlohmann/detail/conversions/to_chars.hpp>

bool decimal_parse(const char *text, size_t len, double *value) {
    auto result = fast_float::from_chars(text, text + len, *value);
    return result.ec == std::errc() && result.ptr == text + len;
}

/* Grisu2, because Redis uses it. A printer that always finds the shortest digits disagrees with it on
 * about one double in a thousand. */
int decimal_digits(double value, char *digits, int *exponent) {
    int count = 0;
    nlohmann::detail::dtoa_impl::grisu2(digits, count, *exponent, value);
    return count;
}

size_t decimal_print_17g(char *out, size_t room, double value) {
    return size_t(std::to_chars(out, out + room, value, std::chars_format::general, DECIMAL_DIGITS_MAX).ptr -
                  out);
}
