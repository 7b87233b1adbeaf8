// SPDX-License-Identifier: LGPL-3.0-or-later
// Where a file's symbols say that its functions begin.
#pragma once

#include "unwind/module/module.h"

struct function_range {
    uint64_t start, size; // the size is 0 if the symbol states none
};

// The symbols are read on first need. This is the last that starts at or below `address`, or zeros.
struct function_range module_find_symbol(struct unspool_module *module, uint64_t address);
// The start of the first above `address`, or UINT64_MAX.
uint64_t module_next_symbol(struct unspool_module *module, uint64_t address);
// False if `address` lies beyond the likely end of the symbol before it.
bool module_find_symbol_start(struct unspool_module *module, uint64_t address, uint64_t *start);
