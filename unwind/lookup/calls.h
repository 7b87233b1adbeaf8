// SPDX-License-Identifier: LGPL-3.0-or-later
// What a module's code says about its calls. Addresses are link-time ones.
#pragma once

#include "unwind/module/module.h"

// Whether a function can return to this address.
bool module_is_return_address(const struct unspool_module *module, uint64_t address);

// Whether the call before `return_address` can still be running at `*address`, or in another file
// if that is NULL, through the callee's tail calls and cold parts. False only if the code rules it
// out, which it cannot for an indirect call.
bool module_call_can_reach(struct unspool_module *module, uint64_t return_address,
                           const uint64_t *address);
