// SPDX-License-Identifier: GPL-3.0-or-later
// A directory of all that naming a recording's samples needs, laid out for --symfs.
#pragma once

#include "symbols/symbols.h"

// Copies the files behind all the places that `symbols` has been asked for into `root`, and warns
// of those that cannot be had.
MUST_CHECK struct error *bundle_write(struct symbols *symbols, const char *root,
                                      size_t *file_count);
