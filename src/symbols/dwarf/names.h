// SPDX-License-Identifier: GPL-3.0-or-later
// The full name of the function behind a DWARF entry.
#pragma once

#include "base/guard.h"
#include "symbols/arena.h"
#include "symbols/symbol_table.h"

#include <elfutils/libdw.h>

struct dwarf_names;

struct dwarf_names *dwarf_names_new(const struct symbol_table *table, struct arena *arena);
void dwarf_names_free(struct dwarf_names *names);
DEFINE_OWNED(dwarf_names)

// NULL if it has none. All the instances of one function give one pointer.
const char *dwarf_names_of(struct dwarf_names *names, Dwarf_Die *function);
