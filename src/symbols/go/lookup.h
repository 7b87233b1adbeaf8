// SPDX-License-Identifier: GPL-3.0-or-later
// Go programs keep their names, lines and inlined calls in .gopclntab, even when they are stripped.
#pragma once

#include "symbols/object.h"

// Adds what the table has to queries that have one frame each. If the file has DWARF, that is only
// for those that have no name yet.
void go_lookup(const struct image *image, queries *wanted, const struct symbols_options *options,
               struct arena *arena);
