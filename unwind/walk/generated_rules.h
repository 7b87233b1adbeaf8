// SPDX-License-Identifier: LGPL-3.0-or-later
// The rules of generated code. They are cached by the bytes from which they were worked out.
#pragma once

#include "unwind/walk/cache.h"

// The rule at the frame's address, by its instructions or else by the CFI that came with them.
bool generated_find_rule(const struct cache *cache, const struct frame_state *frame,
                         struct rule *rule);
