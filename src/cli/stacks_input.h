// SPDX-License-Identifier: GPL-3.0-or-later
// The input of flame and diff: a recording, or folded text.
#pragma once

#include "cli/reading.h"

// Tells the two apart by the first bytes of `reading->input`.
MUST_CHECK struct error *stacks_input_load(const struct reading *reading, struct profile **result,
                                           uint32_t *event);
