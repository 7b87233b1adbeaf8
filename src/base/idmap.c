// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/idmap.h"

#include "base/table_memory.h"

#include <glib.h>

void idmap_grow(struct idmap *map)
{
    struct idmap old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 64;
    map->slots = table_memory_new(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].id_plus_one)
            *idmap_probe(map, old.slots[i].key, old.slots[i].subkey) = old.slots[i];
    }
    g_free(old.slots);
}

void idmap_clear(struct idmap *map)
{
    g_free(map->slots);
    *map = (struct idmap){0};
}
