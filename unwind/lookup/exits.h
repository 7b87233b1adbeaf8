// SPDX-License-Identifier: LGPL-3.0-or-later
// The jumps by which a function can be left, and which of them are calls. Addresses are link-time
// ones.
#pragma once

#include "unwind/memo.h"
#include "unwind/module/module.h"

// A function, a part that the compiler has split off one, or a section of PLT stubs.
struct routine {
    uint64_t start, end;
};

static inline bool routine_contains(struct routine routine, uint64_t address)
{
    return address >= routine.start && address < routine.end;
}

// By the unwind tables, or else by a symbol that states its size. It does not guess.
bool module_find_routine(struct unspool_module *module, uint64_t address, struct routine *routine);
// False for code that CFI shows to be entered with a frame in place, as most cold parts and the
// dynamic loader's lazy resolver are, and for the PLT.
bool module_routine_is_callable(struct unspool_module *module, uint64_t start);

// The call that ends at this address, as in `struct arch`.
struct branch module_call_before(struct unspool_module *module, uint64_t return_address);
// Where a PLT stub, veneer or thunk at this address leads. NONE if it is other code.
struct branch module_stub_at(struct unspool_module *module, uint64_t address);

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
    bool has_switch; // which may lead to a cold part that no exit names
    bool has_calls;
    struct exit items[MAX_EXITS];
};

// Whatever cannot be read counts as an exit that is no call and leads anywhere. `memo` spares
// reading a function twice.
void module_find_exits(struct unspool_module *module, struct memo *memo, struct routine routine,
                       struct exits *exits);
