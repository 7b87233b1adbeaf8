// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the functions that a linker folded into another, where their symbols are gone. Linkers
// strike out the address in such a function's entry, but not in its lines, so that a breakpoint
// there still works.
#pragma once

#include "symbols/arena.h"
#include "symbols/elf/image.h"

struct dwarf_twins;

// Borrows both. The image must have debug information.
struct dwarf_twins *dwarf_twins_new(const struct image *image, struct arena *arena);
void dwarf_twins_free(struct dwarf_twins *twins);
DEFINE_OWNED(dwarf_twins)

// If several functions have this code, adds their names, which the arena owns. If it finds no
// name for some, it returns the number of them all, and otherwise 0.
size_t dwarf_twins_find(struct dwarf_twins *twins, const struct extent *function, GPtrArray *names);
