// SPDX-License-Identifier: LGPL-3.0-or-later
// A hash table from two words to a number other than 0. A zeroed one is empty.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pair_map {
    struct pair_place {
        uint64_t first, second;
        uint32_t value;
    } * places; // open addressing, at most half full
    uint32_t count, capacity;
};

// 0 if the pair is not there.
uint32_t pair_map_find(const struct pair_map *map, uint64_t first, uint64_t second);
// For a pair that is not there. False if memory is short.
bool pair_map_add(struct pair_map *map, uint64_t first, uint64_t second, uint32_t value);
// After this, an empty map has room for some pairs. False if memory is short.
bool pair_map_reserve(struct pair_map *map);
// Keeps the memory.
void pair_map_empty(struct pair_map *map);
void pair_map_clear(struct pair_map *map);
