// SPDX-License-Identifier: LGPL-3.0-or-later
// Steps that rest on analysis or on a frame pointer. Their result counts only if it checks out.
#pragma once

#include "unwind/walk/cache.h"

// As frame_step(), with the rule of `entry`.
enum unspool_stop inferred_step(const struct cache *cache, struct frame_state *frame,
                                const struct cache_entry *entry);

// As frame_step(), for a frame whose CFI has led to an address that is not code. Hand-written code
// sometimes has an FDE that says nothing of its pushes.
enum unspool_stop inferred_step_despite_cfi(const struct cache *cache, struct frame_state *frame);
