// SPDX-License-Identifier: GPL-3.0-or-later
// Where a process has generated code, and which runtime made that, going by its files.
#pragma once

#include "process/space.h"

// Each overrules those before it, since it promises less about its frames.
enum jit_runtime {
    JIT_RUNTIME_UNKNOWN,
    JIT_RUNTIME_V8,      // every function that makes a call keeps a frame pointer
    JIT_RUNTIME_HOTSPOT, // every such function saves it, but only on request keeps one
};

// Clears what pointer authentication adds to a return address.
static inline uint64_t without_signature(uint64_t address)
{
    return address & ((UINT64_C(1) << 48) - 1);
}

// The mapping at the address if that holds generated code, or else NULL.
static inline const struct mapping *find_generated(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = space_find(space, address);
    return mapping && mapping_is_generated(mapping) ? mapping : NULL;
}

enum jit_runtime jit_runtime_in(const struct mapping *mapping);
// This looks at every mapping.
enum jit_runtime jit_runtime_of(const struct space *space);
