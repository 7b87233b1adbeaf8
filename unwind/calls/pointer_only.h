// SPDX-License-Identifier: LGPL-3.0-or-later
// Tells the functions that only a pointer can enter, as the entry of a fiber is.
#pragma once

#include "unwind/module/module.h"

// Whether the file takes the function's address and never calls it. It searches the file's code,
// which takes about a millisecond for each MiB.
bool module_enters_by_pointer_only(struct unspool_module *module, struct routine function);
