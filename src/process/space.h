// SPDX-License-Identifier: GPL-3.0-or-later
// What lay at each address at one moment: the executable mappings of a process, or the kernel's
// modules and functions. A space never changes and lives as long as its pool, so any thread may
// read it, and its address identifies it. NULL is the empty space.
#pragma once

#include "binaries/binaries.h"

struct mapping {
    uint64_t start, end, offset;
    union {
        struct binary *binary; // in a process; NULL for anonymous memory
        const void *contents;  // in other spaces, whatever their maker put there
    };
};

bool mapping_is_generated(const struct mapping *mapping);

struct space;

const struct mapping *space_find(const struct space *space, uint64_t address);
// The lowest mapping that overlaps the range, or NULL.
const struct mapping *space_find_first(const struct space *space, uint64_t start, uint64_t end);
// The highest mapping that starts at or below the address, or NULL.
const struct mapping *space_find_last(const struct space *space, uint64_t address);

// `item` points at each mapping in turn, from the lowest on.
#define SPACE_FOREACH(item, space)                                                      \
    for (const struct mapping *(item) = space_find_first(space, 0, UINT64_MAX); (item); \
         (item) = space_find_first(space, (item)->end, UINT64_MAX))

// Owns spaces, which share most of their memory with those they were made from.
struct space_pool;

struct space_pool *space_pool_new(void);
// For spaces that change far more often than they are kept. A change uses up the space that it is
// given, and so copies nothing, unless the pool has been frozen since that space was made.
struct space_pool *space_pool_new_for_drafts(void);
void space_pool_freeze(struct space_pool *pool);
void space_pool_free(struct space_pool *pool);
DEFINE_OWNED(space_pool)

// How many cells the pool has given out. Most belong to spaces that have been replaced.
size_t space_pool_size(const struct space_pool *pool);
// Copies spaces into a new pool, which is returned, frees the old one, and adds their contents to
// the set `mapped`. What they shared, the copies share.
struct space_pool *space_pool_compact(struct space_pool *old, const struct space **const *spaces,
                                      size_t count, GHashTable *mapped);

// Both return a space in which the range, which is not empty, replaces whatever it overlaps.
const struct space *space_map(struct space_pool *pool, const struct space *space,
                              const struct mapping *mapping);
const struct space *space_unmap(struct space_pool *pool, const struct space *space, uint64_t start,
                                uint64_t end);
// For functions, which are dead once they have been partly overwritten: all that it overlaps goes
// whole. Ignores a range that is empty or wraps around.
const struct space *space_overwrite(struct space_pool *pool, const struct space *space,
                                    const struct mapping *mapping);
