// SPDX-License-Identifier: GPL-3.0-or-later
// The inside of a symbolizer, for the bundle that is made of what it has met.
#pragma once

#include "symbols/jit/names.h"
#include "symbols/kernel/map.h"
#include "symbols/symbols.h"

struct symbols {
    struct binaries *binaries;
    struct symbols_options options;
    struct arena *arena;
    VEC(struct binary *) hit; // by index; NULL for those that no place lies in
    struct kernel_map *kernel;
    bool needs_kernel_files;
    struct jit_processes *jit_processes;
    struct jit_names *jit;
};
