// SPDX-License-Identifier: LGPL-3.0-or-later
// Tells the first frame of a hand-made fiber, which no table marks, from a damaged stack.
#pragma once

#include "unwind/walk/cache.h"

// For a frame from which the step to a caller has failed with `stop`.
bool is_fiber_root(const struct cache *cache, const struct frame_state *frame,
                   enum unspool_stop stop);
