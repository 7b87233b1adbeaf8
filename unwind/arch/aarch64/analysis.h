// SPDX-License-Identifier: LGPL-3.0-or-later
// What aarch64 instructions say about frames, for code that has no CFI: the PLT, linker veneers,
// the vDSO. Only a handful of instructions touch sp, x29 and x30, so no decoder library is needed.
#pragma once

#include "unwind/frame/frame_state.h"

// Declines rather than guess.
bool aarch64_find_rule(const struct region *code, struct pc pc, struct rule *rule);
bool aarch64_follows_call(const struct region *code, uint64_t return_address);
// The address after the first unconditional jump.
uint64_t aarch64_entry_end(const struct region *code, uint64_t entry);
