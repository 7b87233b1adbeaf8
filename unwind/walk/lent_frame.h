// SPDX-License-Identifier: LGPL-3.0-or-later
// Generated code that an interpreter jumps to runs in that interpreter's frame, and jumps back.
#pragma once

#include "unwind/walk/cache.h"

// `jump` leads to the code's dispatch. Takes the frame on to the same place in the interpreter, or
// leaves it alone and gives NO_INFO.
enum unspool_stop step_to_lender(const struct cache *cache, struct frame_state *frame,
                                 const struct rule *jump);
