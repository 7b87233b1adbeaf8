// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "symbols/object.h"

// Adds inlined calls and source lines to queries, which are in order of address and have one frame
// each. Reads only the units that they hit. Returns a warning, or NULL.
const char *dwarf_lookup(const struct image *image, queries *wanted,
                         const struct symbols_options *options, struct arena *arena);
