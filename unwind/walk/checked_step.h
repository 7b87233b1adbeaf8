// SPDX-License-Identifier: LGPL-3.0-or-later
// Steps that no table vouches for, in files and in generated code alike. Each checks the caller
// that it finds, and NO_INFO stands for every sign that this was wrong.
#pragma once

#include "unwind/walk/cache.h"

enum unspool_stop step_and_check(const struct cache *cache, struct frame_state *frame,
                                 const struct rule *rule, uint32_t changed);
// The same, for a rule that is not in the cache.
enum unspool_stop step_once(const struct cache *cache, struct frame_state *frame,
                            const struct rule *rule);
enum unspool_stop follow_frame_pointer(const struct cache *cache, struct frame_state *frame,
                                       bool has_module, enum frame_side side);
// Gives false, and sets `side` for the search of the stack, if the frame pointer should be tried.
bool step_at_edge(const struct cache *cache, struct frame_state *frame, const struct code *code,
                  uint64_t address, enum frame_side *side, enum unspool_stop *stop);
