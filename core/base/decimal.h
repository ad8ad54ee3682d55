/* The conversions that come from C++ libraries. Everyone else uses real.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { DECIMAL_DIGITS_MAX = 17 };

/* Correctly rounded. False unless all of the text is a decimal number. */
bool decimal_parse(const char *text, size_t len, double *value);
/* The value is finite and positive, and equals digits * 10^exponent. Returns the number of digits. */
int decimal_digits(double value, char *digits, int *exponent);
/* What "%.17g" writes, without a NUL. Returns the length. */
size_t decimal_print_17g(char *out, size_t room, double value);

#ifdef __cplusplus
}
#endif
