// SPDX-License-Identifier: LGPL-3.0-or-later
// The extents of functions that no table describes, as their instructions show them.
#pragma once

#include "unwind/module/module.h"

// False for padding. The first question about a stretch of 256 KiB takes some milliseconds, since
// it searches the file for references; the answers are then kept. Safe from any thread.
// A function's range holds any subroutines that lie between its blocks.
bool module_infer_function(struct unspool_module *module, uint64_t address, uint64_t *start,
                           uint64_t *end);
// The nearest start of a function, at or before an address that no table describes, which code that
// has tables calls or takes. It costs the same.
bool module_find_entry(struct unspool_module *module, uint64_t address, uint64_t *start);
