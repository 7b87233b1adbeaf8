// SPDX-License-Identifier: LGPL-3.0-or-later
#include "pair_map.h"

#include "random_access.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 256
};

// The place that holds the pair, or the empty one that would.
static struct pair_place *place_of(const struct pair_map *map, uint64_t first, uint64_t second)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    for (uint64_t i = (first * odd + second) * odd >> 32;; i++) {
        struct pair_place *place = &map->places[i & (map->capacity - 1)];
        if (!place->value || (place->first == first && place->second == second))
            return place;
    }
}

uint32_t pair_map_find(const struct pair_map *map, uint64_t first, uint64_t second)
{
    return map->capacity ? place_of(map, first, second)->value : 0;
}

static bool grow(struct pair_map *map)
{
    struct pair_map larger = {.count = map->count,
                              .capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY};
    larger.places = random_access_alloc(larger.capacity, sizeof *larger.places);
    if (!larger.places)
        return false;
    for (uint32_t i = 0; i < map->capacity; i++)
        if (map->places[i].value)
            *place_of(&larger, map->places[i].first, map->places[i].second) = map->places[i];
    free(map->places);
    *map = larger;
    return true;
}

bool pair_map_add(struct pair_map *map, uint64_t first, uint64_t second, uint32_t value)
{
    if (2 * map->count >= map->capacity && !grow(map))
        return false;
    *place_of(map, first, second) = (struct pair_place){first, second, value};
    map->count++;
    return true;
}

bool pair_map_reserve(struct pair_map *map)
{
    return map->capacity || grow(map);
}

void pair_map_empty(struct pair_map *map)
{
    for (uint32_t i = 0; i < map->capacity; i++)
        map->places[i].value = 0;
    map->count = 0;
}

void pair_map_clear(struct pair_map *map)
{
    free(map->places);
    *map = (struct pair_map){0};
}
