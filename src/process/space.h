// SPDX-License-Identifier: GPL-3.0-or-later
// The executable mappings of a process at one moment. A space never changes and lives as long as
// its pool, so any thread may read it, and its address identifies it. NULL is the empty space.
#pragma once

#include "binaries/binaries.h"

struct mapping {
    uint64_t start, end, offset;
    struct binary *binary; // NULL for anonymous memory
};

bool mapping_is_generated(const struct mapping *mapping);

struct space;

const struct mapping *space_find(const struct space *space, uint64_t address);

// Owns spaces, which share most of their memory with those they were made from.
struct space_pool;

struct space_pool *space_pool_new(void);
void space_pool_free(struct space_pool *pool);
DEFINE_OWNED(space_pool)

// How many cells the pool has given out. Most belong to spaces that have been replaced.
size_t space_pool_size(const struct space_pool *pool);
// Copies spaces into a new pool, which is returned, and adds their binaries to the set `mapped`.
// What they shared, the copies share.
struct space_pool *space_pool_compact(const struct space **const *spaces, size_t count,
                                      GHashTable *mapped);

// Both return a space in which the range, which is not empty, replaces whatever it overlaps.
const struct space *space_map(struct space_pool *pool, const struct space *space,
                              const struct mapping *mapping);
const struct space *space_unmap(struct space_pool *pool, const struct space *space, uint64_t start,
                                uint64_t end);
