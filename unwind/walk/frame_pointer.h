// SPDX-License-Identifier: LGPL-3.0-or-later
// The last resort: the frame pointer may point at a record of its old value and a return address.
#pragma once

#include "unwind/walk/cache.h"

// As frame_step(). `has_module` is false for generated code.
enum unspool_stop frame_pointer_step(const struct cache *cache, struct frame *frame,
                                     bool has_module);
