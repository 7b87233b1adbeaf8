// SPDX-License-Identifier: LGPL-3.0-or-later
// The layout of a frame at one instruction, and two independent ways to learn it.
#pragma once

#include "search.h"
#include "unwind/rule.h"

struct layout {
    // In terms of the registers at that instruction: the end of the frame, just above the return
    // address, and what each register held in the caller.
    struct value cfa;
    struct value saved[X86_REGISTERS];
    bool is_root;
    unsigned doubts;
    struct value target; // of a jump
};

struct location value_location(const struct code *code, struct value value);
void layout_to_rule(const struct code *code, const struct layout *layout, struct rule *rule);

// Runs on from `address` until the function returns.
bool layout_from_exit(const struct code *code, uint64_t address, struct layout *layout);
// Runs on until a jump to an address that is known at `address`. The layout then has the registers
// as they are at that jump, and no `cfa`.
bool layout_at_jump(const struct code *code, uint64_t address, struct layout *layout);
// Runs from the function's first instruction to the one that holds the byte at `address`.
bool layout_from_entry(const struct code *code, uint64_t entry, uint64_t address,
                       struct layout *layout);
