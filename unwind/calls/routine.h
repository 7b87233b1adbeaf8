// SPDX-License-Identifier: LGPL-3.0-or-later
// What kind of code lies at an address, and how far it reaches. Addresses are link-time ones.
#pragma once

#include "unwind/module/module.h"

enum {
    LARGEST_FUNCTION = 256 << 10 // that is read through
};

// By the unwind tables, or else by symbols and instructions.
bool module_find_routine(struct unspool_module *module, uint64_t address, struct routine *routine);
// False for code that CFI shows to be entered with a frame in place, as most cold parts and the
// dynamic loader's lazy resolver are, and for the PLT.
bool module_routine_is_callable(struct unspool_module *module, uint64_t start);

// Whether the tables show more on the stack at this address than a call leaves there.
bool module_has_frame_at(struct unspool_module *module, uint64_t address);
// Where a PLT stub, veneer or thunk at this address leads. NONE if it is other code.
struct branch module_stub_at(struct unspool_module *module, uint64_t address);
