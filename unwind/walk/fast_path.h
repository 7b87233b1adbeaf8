// SPDX-License-Identifier: LGPL-3.0-or-later
// Runs through cached quick rules, tracking only the stack and frame pointers. It decides nothing:
// at the first doubt it leaves the frame to the general step.
#pragma once

#include "unwind/walk/cache.h"
#include "unwind/walk/trace.h"

// Adds each frame that it gets past to `trace`.
void fast_path_run(const struct cache *cache, struct frame_state *frame, struct trace *trace);
