// SPDX-License-Identifier: LGPL-3.0-or-later
// Where a file's symbols say that its functions begin.
#pragma once

#include "unwind/module/module.h"

// The symbols are read on first need.
bool module_find_symbol_start(struct unspool_module *module, uint64_t address, uint64_t *start);
