// SPDX-License-Identifier: LGPL-3.0-or-later
// Where a call leads, as far as the code around it tells. Addresses are link-time ones.
#pragma once

#include "unwind/lookup/routine.h"

// The call that ends at this address, as in `struct arch`.
struct branch module_call_before(struct unspool_module *module, uint64_t return_address);
// For an indirect call, whose frame has the rule `rule`.
bool module_find_spill_slot(struct unspool_module *module, struct routine routine,
                            uint64_t return_address, const struct rule *rule,
                            struct spill_slot *slot);
// Where several instructions work out a destination, a jump may come in among them with another.
// The branch then counts as INDIRECT.
struct branch module_unless_joined(struct unspool_module *module, struct branch branch);
