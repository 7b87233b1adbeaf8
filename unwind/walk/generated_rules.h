// SPDX-License-Identifier: LGPL-3.0-or-later
// The rules of generated code. They are cached by the bytes from which they were worked out.
#pragma once

#include "unwind/walk/cache.h"

struct generated_rule {
    struct rule rule;  // a call's, or a jump to the interpreter that has lent its frame
    bool may_be_newer; // than the sample, and so another function's
};

// The rule at the frame's address, by its instructions or else by the CFI that came with them.
bool generated_find_rule(const struct cache *cache, const struct frame_state *frame,
                         struct generated_rule *found);
