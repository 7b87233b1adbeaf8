// SPDX-License-Identifier: LGPL-3.0-or-later
// How far a program can have run between a precise event and its sample.
#pragma once

#include "unwind/module/module.h"

// Whether an event at `event` can have happened in the one activation that is now at `pc`: at most
// `max_instructions`, with no call or return among them, lead there within a function that does not
// call itself. Both are link-time addresses. False where the instructions cannot be decoded.
bool module_skids_to(struct unspool_module *module, uint64_t event, struct pc pc,
                     unsigned max_instructions);
