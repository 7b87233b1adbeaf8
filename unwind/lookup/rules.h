// SPDX-License-Identifier: LGPL-3.0-or-later
// Chooses among a module's sources of unwind information.
#pragma once

#include "unwind/frame/frame_state.h"
#include "unwind/module/module.h"

// `pc` is a link-time address in the module's code. There is always a rule, if only one that stops.
void module_find_rule(struct unspool_module *module, struct pc pc, struct rule *rule);
// The same from the instructions alone.
void module_analyse(struct unspool_module *module, struct pc pc, struct rule *rule);
// Whether a function can return to this address.
bool module_is_return_address(struct unspool_module *module, uint64_t address);
