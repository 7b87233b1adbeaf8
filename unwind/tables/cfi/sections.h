// SPDX-License-Identifier: LGPL-3.0-or-later
// A module's two sections of CFI, as sources of rules. Each is indexed on first need.
#pragma once

#include "cfi.h"
#include "unwind/tables/source.h"

table_source eh_frame_find_rule, debug_frame_find_rule;

// Looks in both. `*table` is the one that holds the FDE.
bool module_find_fde(struct unspool_module *module, uint64_t address,
                     const struct cfi_table **table, struct fde *fde);
// Where the first FDE above `address` starts, in either; or UINT64_MAX.
uint64_t module_next_fde(struct unspool_module *module, uint64_t address);
