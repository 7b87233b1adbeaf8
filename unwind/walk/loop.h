// SPDX-License-Identifier: LGPL-3.0-or-later
// The loop of walk.c, for those parts of the library that walk one sample in several ways.
#pragma once

#include "unwind/walk/cache.h"
#include "unwind/walk/trace.h"

// A walk starts over, at a slower pace, when it cannot go on at its present one.
enum pace {
    PACE_FAST,
    PACE_GENERAL, // which tracks all registers
    PACE_CAREFUL, // which holds each step by CFI against analysis
};

// Walks from the sample's `ip`, whatever its `event_ip`. The stack pointer must be known.
enum unspool_stop walk_frames(const struct cache *cache, const struct unspool_sample *sample,
                              struct trace *trace, enum pace pace, bool may_take_care);
