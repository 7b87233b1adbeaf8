// SPDX-License-Identifier: GPL-3.0-or-later
// The inside of a symbolizer, for the bundle that is made of what it has met.
#pragma once

#include "symbols/jit/names.h"
#include "symbols/kernel/names.h"
#include "symbols/symbols.h"

// What tells one place from another.
struct place_key {
    uint64_t offset;      // in a file; an address; or a JIT spot
    uint32_t object : 30; // a binary's index, or a kernel occupant's
    uint32_t kind : 2;    // enum code_kind
};

struct symbols {
    const struct recording *recording;
    struct binaries *binaries;
    struct symbols_options options;
    struct arena *arena;
    GHashTable *warnings; // that have been given

    VEC(struct place_key) places;
    struct idmap place_ids;
    VEC(struct resolution) resolutions; // by place; without frames until it has been named

    VEC(struct binary *) hit;         // by index; NULL for those that no place lies in
    const struct kernel_view *kernel; // the latest
    VEC(struct kernel_occupant) occupants;
    struct idmap occupant_ids;
    bool needs_kernel_files;
    struct jit_names *jit;
};
