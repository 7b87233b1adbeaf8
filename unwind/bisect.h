// SPDX-License-Identifier: LGPL-3.0-or-later
// Searches a table that is sorted by address.
#pragma once

#include <stddef.h>
#include <stdint.h>

// How many of its items start at or below `address`.
static inline size_t count_up_to(const void *table, size_t count,
                                 uint64_t (*start_of)(const void *table, size_t index),
                                 uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (start_of(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
