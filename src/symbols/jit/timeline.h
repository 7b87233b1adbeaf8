// SPDX-License-Identifier: GPL-3.0-or-later
// Which of the functions that were ever announced lay at an address at some time.
#pragma once

#include "base/vec.h"
#include "symbols/jit/code.h"

typedef VEC(const struct jit_function *) jit_function_list;

// Zero is empty.
struct jit_timeline {
    VEC(struct jit_function) functions;
    VEC(uint64_t) highest_ends; // a search tree over `functions`, once they are sorted
};

// Neither of a function's times may be below that of the one before.
void jit_timeline_add(struct jit_timeline *timeline, struct jit_function function);
// Ends the adding.
void jit_timeline_index(struct jit_timeline *timeline);
void jit_timeline_clear(struct jit_timeline *timeline);

// Fills `found` with all that may have been there, the oldest first. If there is none and the
// runtime `may_be_late` to announce its code, those are the next to come. Returns the time at which
// the answer may change.
uint64_t jit_timeline_find(const struct jit_timeline *timeline, uint64_t address, uint64_t time,
                           bool may_be_late, jit_function_list *found);
