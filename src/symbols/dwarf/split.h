// SPDX-License-Identifier: GPL-3.0-or-later
// Reads the units that -gsplit-dwarf has moved into .dwo files, wherever those are now, or into a
// .dwp.
#pragma once

#include "symbols/dwarf/file.h"

struct split_units;

// Borrows the file.
struct split_units *split_units_new(const struct dwarf_file *file);
void split_units_free(struct split_units *units);
DEFINE_OWNED(split_units)

// Finds the entries that a skeleton unit stands for. They live as long as `units`.
bool split_units_find(struct split_units *units, Dwarf_Die *skeleton, Dwarf_Die *entries);
