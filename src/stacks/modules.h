// SPDX-License-Identifier: GPL-3.0-or-later
// libunspool's view of the binaries. Safe from any thread.
#pragma once

#include "process/space.h"
#include "unwind/unspool.h"

struct modules;

struct modules *modules_new(void);
// Must precede the freeing of the binaries.
void modules_free(struct modules *modules);
DEFINE_OWNED(modules)
// Closes those whose binaries are not in the set `mapped`. No walker may be left that has seen
// them.
void modules_retain(struct modules *modules, GHashTable *mapped);

// Why a walk ends in a binary that could not be opened.
enum unspool_stop absence_of(struct binary *binary);

// A space as libunspool wants it. `view` points back at this struct, so it must not move.
struct module_space {
    struct unspool_space view;
    struct modules *modules;
    const struct space *space;
};

void module_space_init(struct module_space *result, struct modules *modules,
                       const struct space *space);
