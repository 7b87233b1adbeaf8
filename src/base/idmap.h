// SPDX-License-Identifier: GPL-3.0-or-later
// A hash table from two integers to an index, for interning on hot paths. Zero is empty.
#pragma once

#include "base/guard.h"

#include <stddef.h>
#include <stdint.h>

#define NO_ID UINT32_MAX

struct idmap_slot {
    uint64_t key;
    uint32_t subkey;
    uint32_t id_plus_one;
};

struct idmap {
    struct idmap_slot *slots;
    size_t capacity, count;
};

void idmap_grow(struct idmap *map);
void idmap_clear(struct idmap *map);
#define OWNED_IDMAP CLEANUP(idmap_clear) struct idmap

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    __uint128_t product = (__uint128_t)(first ^ 0x9e3779b97f4a7c15) * (second ^ 0xd6e8feb86659fd93);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline struct idmap_slot *idmap_probe(const struct idmap *map, uint64_t key, uint32_t subkey)
{
    for (size_t i = hash_pair(key, subkey);; i++) {
        struct idmap_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->id_plus_one || (slot->key == key && slot->subkey == subkey))
            return slot;
    }
}

// Returns NO_ID for an unknown key.
static inline uint32_t idmap_find(const struct idmap *map, uint64_t key, uint32_t subkey)
{
    return map->count ? idmap_probe(map, key, subkey)->id_plus_one - 1 : NO_ID;
}

// Returns the key's id, which becomes `fresh_id` if it had none.
static inline uint32_t idmap_intern(struct idmap *map, uint64_t key, uint32_t subkey,
                                    uint32_t fresh_id)
{
    if (map->count * 8 >= map->capacity * 5)
        idmap_grow(map);
    struct idmap_slot *slot = idmap_probe(map, key, subkey);
    if (!slot->id_plus_one) {
        *slot = (struct idmap_slot){key, subkey, fresh_id + 1};
        map->count++;
    }
    return slot->id_plus_one - 1;
}
