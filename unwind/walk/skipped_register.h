// SPDX-License-Identifier: LGPL-3.0-or-later
// Finds one of the registers that the fast path does not track, without walking the stack again.
#pragma once

#include "unwind/walk/cache.h"
#include "unwind/walk/trace.h"

// The state of a walk before a run of the fast path.
struct run_start {
    size_t count; // of the trace
    uint32_t known;
    bool is_interrupted;
};

static inline bool is_saved_in_frame(const struct location *location)
{
    return location->kind == LOCATION_MEMORY && location->base == BASE_CFA && !location->addend;
}

// For right after the run. If this fails, the register stays unknown. It counts as a lookup.
void restore_skipped_register(const struct cache *cache, struct frame_state *frame,
                              const struct trace *trace, struct run_start start, unsigned number);
