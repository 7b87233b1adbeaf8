// SPDX-License-Identifier: LGPL-3.0-or-later
// Keeps what analysis has worked out about a module's code, for all walkers.
#pragma once

#include "unwind/module/module.h"

// The code at `address`, with `file` filled in and attached to it.
struct code module_code_with_file(struct unspool_module *module, uint64_t address,
                                  struct code_file *file);
