// SPDX-License-Identifier: LGPL-3.0-or-later
// A function that has returned since a precise event has left nothing in the stack's copy. But the
// program is still just behind the call of it.
#pragma once

#include "unwind/walk/rewind.h"

// Explains the probe's frame at `index` by returns into its activation, in at most `budget`
// instructions from the event.
void returns_explain(struct rewind *rewind, const struct probe *probe, size_t index,
                     unsigned budget);
// For a chain that was found without the interrupt's address. Contests it if the stack could look
// the same after the event's function has returned.
void returns_suspect(struct rewind *rewind);
