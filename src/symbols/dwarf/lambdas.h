// SPDX-License-Identifier: GPL-3.0-or-later
// Tells apart the lambdas to which gcc gives neither a name nor a linkage name.
#pragma once

#include "symbols/symbol_table.h"

#include <elfutils/libdw.h>

bool dwarf_is_lambda(Dwarf_Die *type);
// Its place, from 1, among the lambdas of the function or other scope that owns it. The compiler's
// number may differ, since it also counts lambdas in dead code, which leave no entry.
unsigned dwarf_lambda_number(Dwarf_Die *type, Dwarf_Die *owner);
// The symbol of an out-of-line copy of a lambda's function, or NULL.
const char *dwarf_lambda_symbol(Dwarf_Die *function, const struct symbol_table *table);
