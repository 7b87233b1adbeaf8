// SPDX-License-Identifier: LGPL-3.0-or-later
// The jumps by which a function can be left, and which of them are calls. Addresses are link-time
// ones.
#pragma once

#include "unwind/calls/routine.h"
#include "unwind/memo.h"

struct exit {
    uint64_t site; // the jump's last byte
    uint64_t to;
    uint8_t kind; // BRANCH_JUMP, BRANCH_SLOT, or BRANCH_INDIRECT, which can lead anywhere
    bool is_call; // or else the function goes on there: in its cold part, or in shared code
};

enum {
    MAX_EXITS = 64
};

struct exits {
    uint32_t count;
    struct exit items[MAX_EXITS];
};

// Whatever cannot be read counts as an exit that is no call and leads anywhere. `memo` spares
// reading a function twice.
void module_find_exits(struct unspool_module *module, struct memo *memo, struct routine routine,
                       struct exits *exits);
