// SPDX-License-Identifier: LGPL-3.0-or-later
// An indirect call whose destination can still be read from the caller's frame.
#pragma once

#include "unwind/calls/exits.h"

// For an indirect call in `routine`, whose frame has the rule `rule`. `memo` is that of the exits.
bool module_find_spill_slot(struct unspool_module *module, struct memo *memo,
                            struct routine routine, uint64_t return_address,
                            const struct rule *rule, struct spill_slot *slot);
