// SPDX-License-Identifier: LGPL-3.0-or-later
// What a few x86 instructions show, at the two edges of a function where the usual rule is false.
#pragma once

#include "code.h"
#include "unwind/rule.h"

// For code that keeps a frame pointer: the rule at the first instruction of `code`, if the frame
// has not been set up yet, or is gone already. Within the frame, or in doubt, it declines.
bool edge_find_rule(const struct code *code, struct rule *rule);

// To enter an exception's handler, libgcc overwrites its own saved registers and return address
// with the handler's, then a return address further out, and "returns". This changes the rule that
// its CFI gives for `address`, if that may have begun.
void edge_mend_throw(const struct code *code, uint64_t address, struct rule *rule);
