// SPDX-License-Identifier: GPL-3.0-or-later
// A list of kernel symbols in a form that is searched where it lies: a u64 count; for each symbol,
// in order, its u64 start, u64 end and the u64 offset of its strings; then each name and module.
#pragma once

#include "symbols/kernel/kallsyms.h"
#include "unwind/cursor.h"

#include <stdio.h>

// BPF functions come and go, and are left out.
void kallsyms_index_write(const struct kallsyms *kallsyms, FILE *stream);
// The strings point into `index`.
bool kallsyms_index_find(struct cursor index, uint64_t address, struct kernel_symbol *symbol);
