// SPDX-License-Identifier: LGPL-3.0-or-later
// The tables by which hand-written 32-bit code jumps, as glibc's string routines do.
#pragma once

#include "decoder.h"

// The first destination in the table of an indirect jump. All share the frame, so one is enough.
bool jump_table_first_target(const struct code *code, const struct instruction *jump,
                             uint64_t *target);
