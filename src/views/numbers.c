// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/numbers.h"

#include <inttypes.h>
#include <stdio.h>

struct number_text format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct number_text number = {0};
    char *end = number.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return number;
}

struct number_text format_weight(uint64_t weight, bool is_nanoseconds)
{
    if (!is_nanoseconds)
        return format_count(weight);
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    double value = (double)weight;
    int unit = 0;
    for (; unit < 3 && value >= 999.95; unit++)
        value /= 1000;
    struct number_text number;
    snprintf(number.text, sizeof number.text, "%.*f %s", unit == 3 ? 2 : unit > 0, value,
             units[unit]);
    return number;
}
