// SPDX-License-Identifier: LGPL-3.0-or-later
// No pointer leads to a function whose address is never taken. If such a function runs beneath a
// call through a pointer, that call entered another, and jumps led on from there. Addresses are
// link-time ones.
#pragma once

#include "unwind/calls/call_path.h"

enum {
    MAX_ORIGINS = 24
};

// A routine and all that can jump to it, followed back as far as those that a pointer may enter.
struct origins {
    uint64_t count; // 0 if a pointer may enter the routine itself, or if that is not known
    struct origin {
        struct routine routine;
        enum pointer_entry {
            ENTRY_NONE,
            ENTRY_AT_START,
            ENTRY_ANYWHERE,
        } entry;
    } items[MAX_ORIGINS];
};

void module_find_origins(struct unspool_module *module, struct code_memos *memos,
                         struct routine routine, struct origins *origins);
bool origins_include(const struct origins *origins, uint64_t address);
