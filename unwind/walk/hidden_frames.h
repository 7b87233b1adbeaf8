// SPDX-License-Identifier: LGPL-3.0-or-later
// Code that keeps no frame pointer often leaves an ancestor's in place. That record is sound, but
// to follow it would drop the frames in between without a word. Their return addresses give them
// away. A stale one can only make us stop, but generated frames are many and hold stale words, so
// the search leaves out what is known not to happen.
#pragma once

#include "unwind/walk/cache.h"

// Whether the layout is that of a runtime whose habits the search can rely on.
static inline bool layout_is_known(enum unspool_frame_layout layout)
{
    return layout_saves_fp(layout) || layout == UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER;
}

// Is no lookup. Most words of a stack are data, and would push return addresses out of the cache.
bool is_in_code(const struct cache *cache, struct pc pc);

// Whether the frame may have a return address other than the one that its frame pointer leads to.
// `side` is what its code says, and is SIDE_WITHIN at a call.
bool frame_may_hide_callers(const struct cache *cache, const struct frame_state *frame,
                            bool has_module, enum frame_side side);

// The narrowest search: for the return address of a call from compiled into generated code.
bool frame_hides_compiled_caller(const struct cache *cache, const struct frame_state *frame);

bool has_cfi(const struct cache *cache, struct pc pc);
bool can_call_generated_code(const struct cache *cache, struct pc caller);
