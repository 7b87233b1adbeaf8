// SPDX-License-Identifier: LGPL-3.0-or-later
// Guesses where a function without a symbol begins, by the instructions that refer to it.
#pragma once

#include "decoder.h"

struct function_guess {
    uint64_t start;
    bool is_called; // otherwise its address is only taken, and it could be a label
};

// The closest address at or below `address` that nearby code calls or takes.
bool function_guess_start(const struct code *code, uint64_t address, struct function_guess *guess);
