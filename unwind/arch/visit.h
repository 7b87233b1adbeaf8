// SPDX-License-Identifier: LGPL-3.0-or-later
// Keeps a search of the code from going in circles, or on for too long.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Adds the address to `seen`. False if it is there already, or if there is no room.
static inline bool visit_once(uint64_t *seen, unsigned *count, unsigned capacity, uint64_t address)
{
    for (unsigned i = 0; i < *count; i++)
        if (seen[i] == address)
            return false;
    if (*count == capacity)
        return false;
    seen[(*count)++] = address;
    return true;
}
