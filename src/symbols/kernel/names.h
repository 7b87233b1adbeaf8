// SPDX-License-Identifier: GPL-3.0-or-later
// Names kernel addresses: from the recording itself, or from files that are provably its kernel's.
#pragma once

#include "symbols/kernel/map.h"
#include "symbols/object.h"

struct kernel_query {
    uint64_t address;
    uint32_t symbol; // as kernel_map_find_symbol() gave it at the time
    struct resolution *result;
};

typedef VEC(struct kernel_query) kernel_queries;

// Returns a warning, or NULL.
const char *kernel_resolve(const struct kernel_map *map, struct binaries *binaries,
                           const kernel_queries *wanted, const struct symbols_options *options,
                           struct arena *arena);
