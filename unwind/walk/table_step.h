// SPDX-License-Identifier: LGPL-3.0-or-later
// Steps that rest on a table. Both are as frame_step(), with the rule in `cached`.
#pragma once

#include "unwind/walk/cache.h"

enum unspool_stop table_step(const struct cache *cache, struct frame_state *frame,
                             const struct cached_rule *cached);

// For a stack in which some CFI has been seen to be wrong, as that of hand-written code is when it
// says nothing of its pushes. It asks analysis too, and takes a caller only if that checks out.
enum unspool_stop table_step_with_care(const struct cache *cache, struct frame_state *frame,
                                       const struct cached_rule *cached);
