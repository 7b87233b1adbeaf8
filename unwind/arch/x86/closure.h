// SPDX-License-Identifier: LGPL-3.0-or-later
// The trampolines by which libffi enters a closure. They have no CFI, and no code refers to them.
#pragma once

#include "layout.h"

// False if the instruction at `address` is in none.
bool layout_in_closure_trampoline(const struct code *code, uint64_t address, struct layout *layout);
