// SPDX-License-Identifier: LGPL-3.0-or-later
#include "sort.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    DIGIT_BITS = 9,
    DIGITS = 1 << DIGIT_BITS,
};

static uint64_t address_at(const char *items, size_t index, size_t size)
{
    uint64_t address;
    memcpy(&address, items + index * size, sizeof address);
    return address;
}

// One pass of a radix sort, which keeps the order of equal digits.
static void distribute(const char *from, char *to, size_t count, size_t size, unsigned shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(address_at(from, i, size) >> shift) % DIGITS + 1]++;
    for (size_t digit = 0; digit < DIGITS; digit++)
        places[digit + 1] += places[digit];
    for (size_t i = 0; i < count; i++)
        memcpy(to + places[(address_at(from, i, size) >> shift) % DIGITS]++ * size, from + i * size,
               size);
}

void sort_by_address(void *items, size_t count, size_t size,
                     int (*compare)(const void *, const void *))
{
    char *from = items, *spare = count > DIGITS ? malloc(count * size) : NULL, *to = spare;
    if (!spare) {
        if (count)
            qsort(items, count, size, compare);
        return;
    }
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= address_at(from, i, size) ^ address_at(from, 0, size);
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        distribute(from, to, count, size, shift);
        char *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * size);
    free(spare);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && address_at(items, end, size) == address_at(items, first, size))
            end++;
        if (end - first > 1)
            qsort((char *)items + first * size, end - first, size, compare);
    }
}
