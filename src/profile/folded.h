// SPDX-License-Identifier: GPL-3.0-or-later
// Reads folded text, ours or another tool's: "root;...;leaf WEIGHT" on each line.
#pragma once

#include "profile/load.h"

// The profile has only event 0, and one thread whose name is NULL. Of the options, those that shape
// stacks apply: hide, focus, no_inlines and full_names.
MUST_CHECK struct error *folded_parse(const char *text, size_t size,
                                      const struct load_options *options, struct profile **result);
