// SPDX-License-Identifier: LGPL-3.0-or-later
// An IFUNC's symbol marks a resolver, which picks one of several variants when the program starts.
#pragma once

#include "unwind/calls/call_path.h"

enum {
    MAX_VARIANTS = 24
};

struct variants {
    uint64_t count;
    uint64_t addresses[MAX_VARIANTS];
};

// Gives the functions whose addresses the resolver loads, or none if it may return another.
void module_find_variants(struct unspool_module *module, struct code_memos *memos,
                          uint64_t resolver, struct variants *variants);
