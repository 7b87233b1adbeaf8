// SPDX-License-Identifier: LGPL-3.0-or-later
// Where a call can lead, through the callee's tail calls and cold parts.
#pragma once

#include "unwind/arch/x86/code.h"
#include "unwind/module/module.h"

// The executable segment at `address`, for the decoder.
struct code module_x86_code(const struct unspool_module *module, uint64_t address);

// Whether the call before `return_address` can still be running at `*address`, or in another file
// if that is NULL. False only if the code rules it out, which it cannot for an indirect call.
bool module_call_can_reach(struct unspool_module *module, uint64_t return_address,
                           const uint64_t *address);
// Whether the x86 function at `address` holds a direct call of itself.
bool module_function_calls_itself(struct unspool_module *module, uint64_t address);
