// SPDX-License-Identifier: LGPL-3.0-or-later
// Bytes that belong at an address: a section, a segment, or a copy of a stack.
#pragma once

#include "cursor.h"

struct region {
    const uint8_t *bytes;
    uint64_t address;
    uint64_t size;
};

static inline bool region_contains(const struct region *region, uint64_t address)
{
    return address - region->address < region->size;
}

// A cursor from `address` to the region's end. It has failed if the address lies outside.
static inline struct cursor region_cursor(const struct region *region, uint64_t address)
{
    struct cursor cursor = cursor_over(region->bytes, region->size);
    cursor_take(&cursor, address - region->address);
    return cursor;
}

static inline uint64_t region_address_of(const struct region *region, const struct cursor *cursor)
{
    return region->address + (uint64_t)(cursor->at - region->bytes);
}
