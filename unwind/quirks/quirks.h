// SPDX-License-Identifier: LGPL-3.0-or-later
// Gives every quirk its turn.
#pragma once

#include "unwind/quirks/quirk.h"

// `pc` is a link-time address in the module's code.
void quirks_mend(struct unspool_module *module, struct pc pc, struct rule *rule);

// Whether any quirk has a rescue for this reason, which spares most walks the making of a dead end.
bool quirks_can_rescue(enum unspool_stop stop);
// Sets `caller` if the result is true, and otherwise to the dead end's frame.
bool quirks_rescue(const struct dead_end *end, struct frame_state *caller);

// The exported function in whose frame generated code may run.
extern const char quirks_lending_interpreter[];

// For a frame of generated code that has a frame record. Gives STOP_NONE if it is an interpreter's
// that keeps its caller's stack pointer, and NO_INFO if it is not.
enum unspool_stop quirks_find_callers_sp(const struct frame_state *frame, uint64_t *sp);
