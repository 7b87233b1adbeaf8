// SPDX-License-Identifier: GPL-3.0-or-later
// Numbers as people read them, whatever the locale.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct number_text {
    char text[32];
};

// "1,234,567"
struct number_text format_count(uint64_t count);
// "12.3 ms" for nanoseconds, and otherwise a count.
struct number_text format_weight(uint64_t weight, bool is_nanoseconds);

static inline double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
