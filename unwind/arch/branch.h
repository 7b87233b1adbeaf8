// SPDX-License-Identifier: LGPL-3.0-or-later
// The ways in which code leaves its straight line.
#pragma once

#include "unwind/arch/code.h"

enum branch_kind {
    BRANCH_NONE,
    BRANCH_JUMP,     // goes to `to`
    BRANCH_SLOT,     // goes to the address that is stored at `to`
    BRANCH_INDIRECT, // goes to a computed address, from the table at `to` unless that is 0
    BRANCH_SUM,    // goes to a base plus a distance, as a switch does in position-independent code
    BRANCH_RUN_ON, // the last instruction is followed by the one at `to`
    BRANCH_CALL,   // of any kind
};

struct branch {
    uint64_t from, end;
    uint64_t to;
    uint8_t kind; // enum branch_kind
    bool is_conditional;
    bool may_be_direct;    // although it counts as INDIRECT
    bool has_steps;        // earlier instructions, from `from` on, work out the destination
    bool follows_epilogue; // so a jump leaves the function, whatever CFI says of the frame
};

static inline struct branch branch_new(enum branch_kind kind, uint64_t from, uint64_t end,
                                       uint64_t to)
{
    return (struct branch){.from = from, .end = end, .to = to, .kind = kind};
}

// A pass over every instruction from `start` to `end`.
struct branch_scan {
    uint64_t start, end;
    uint64_t got; // the address of the GOT, from which 32-bit code counts; or 0
    void (*visit)(void *context, struct branch branch);
    void *context;
};

// A slot of the caller's frame from which an indirect call has just taken its destination.
struct spill_slot {
    uint64_t load; // the instruction that read it
    int32_t offset;
    bool is_from_fp; // or else from the stack pointer
};
