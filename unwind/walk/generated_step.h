// SPDX-License-Identifier: LGPL-3.0-or-later
// The step from a frame of generated code to its caller.
#pragma once

#include "unwind/walk/cache.h"

enum unspool_stop generated_step(const struct cache *cache, struct frame_state *frame);
