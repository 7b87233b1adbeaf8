// SPDX-License-Identifier: LGPL-3.0-or-later
// Where a call leads, as far as the code around it tells. Addresses are link-time ones.
#pragma once

#include "unwind/calls/routine.h"

// The call that ends at this address, as in `struct arch`.
struct branch module_call_before(struct unspool_module *module, uint64_t return_address);
// For an indirect call in `routine`, whose frame has the rule `rule`: the register in which its
// destination outlasts the call.
bool module_find_call_register(struct unspool_module *module, struct routine routine,
                               uint64_t return_address, const struct rule *rule, unsigned *number);
// Whether a jump of the routine may land after `from` and before `end`.
bool module_may_jump_between(struct unspool_module *module, struct routine routine, uint64_t from,
                             uint64_t end);
// Where several instructions work out a destination, a jump may come in among them with another.
// The branch then counts as INDIRECT.
struct branch module_unless_joined(struct unspool_module *module, struct branch branch);
