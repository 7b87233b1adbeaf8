// SPDX-License-Identifier: LGPL-3.0-or-later
// Finds the rule for an address in a module: from its tables or else its instructions, as its
// quirks correct them.
#pragma once

#include "unwind/module/module.h"

// `pc` is a link-time address in the module's code. There is always a rule, if only one that stops.
// If CFI gave the rule, this returns the range of its FDE, which spares a second search.
struct routine module_find_rule(struct unspool_module *module, struct pc pc, struct rule *rule);
// The same from the instructions alone.
void module_analyse(struct unspool_module *module, struct pc pc, struct rule *rule);
// Whether the kernel or makecontext makes functions return here, although no call precedes it.
bool module_is_planted(const struct unspool_module *module, uint64_t address);
