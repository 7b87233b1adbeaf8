// SPDX-License-Identifier: GPL-3.0-or-later
// Address ranges with a number each. A new range evicts all that it overlaps, since code that has
// been partly overwritten is dead.
#pragma once

#include <stdint.h>

struct range {
    uint64_t start, end, value;
};

struct range_map;

struct range_map *range_map_new(void);
void range_map_free(struct range_map *map);

// Ignores a range that is empty or wraps around.
void range_map_add(struct range_map *map, struct range range);
// For ranges whose ends are only bounds: of two that overlap, the lower ends where the higher
// starts.
void range_map_add_yielding(struct range_map *map, struct range range);
// Valid until the next addition; or NULL.
const struct range *range_map_find(const struct range_map *map, uint64_t address);
