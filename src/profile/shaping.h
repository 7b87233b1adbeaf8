// SPDX-License-Identifier: GPL-3.0-or-later
// The last steps in making a profile, from a recording or from folded text.
#pragma once

#include "profile/profile.h"
#include "profile/selection.h"

// Hides functions and inlined frames, and keeps the stacks in focus, as the selection asks. Drops
// the buckets that then have no stack.
void profile_shape(struct profile *profile, const struct selection *selection);
// Adds the buckets to the totals of their events.
void profile_total_events(struct profile *profile);
