// SPDX-License-Identifier: LGPL-3.0-or-later
// What a function in a file has done with the frame pointer by the time it reaches an address.
#pragma once

#include "unwind/module/module.h"

enum frame_pointer_use {
    FP_UNKNOWN,   // nothing describes the code
    FP_OWN,       // it points at this function's frame record
    FP_INHERITED, // it is as the caller left it
    FP_REUSED,    // it may hold anything
};

// `pc` is a link-time address, and `rule` is the one for it.
enum frame_pointer_use module_frame_pointer_use(struct unspool_module *module, struct pc pc,
                                                const struct rule *rule);
