// SPDX-License-Identifier: GPL-3.0-or-later
// Turns interned chains into a profile's objects, functions, frames and stacks.
#pragma once

#include "profile/interner.h"

// The buckets come with a node in place of their stack. They leave with a stack, but one that
// comes with NO_ID keeps it.
void profile_name_stacks(struct profile *profile, const struct interner *interner, bool full_names);
// Whether its function is known, but not the instruction.
bool frame_is_vague(const struct profile *profile, const struct frame *frame);
