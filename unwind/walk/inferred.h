// SPDX-License-Identifier: LGPL-3.0-or-later
// Steps that rest on analysis or on a frame pointer. Their result counts only if it checks out.
#pragma once

#include "unwind/walk/cache.h"

// As frame_step(), with the rule of `entry`.
enum unspool_stop inferred_step(const struct cache *cache, struct frame_state *frame,
                                const struct cache_entry *entry);
