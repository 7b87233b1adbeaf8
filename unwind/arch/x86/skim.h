// SPDX-License-Identifier: LGPL-3.0-or-later
// Measures the commonest x86 instructions ten times as fast as the decoder does. That matters where
// whole functions are read for the sake of a few of their instructions.
#pragma once

#include "decoder.h"

// These give 0 or false for any other instruction, which takes the decoder.
unsigned code_skim_length(const struct code *code, uint64_t address);
bool code_skim_flow(const struct code *code, uint64_t address, struct flow *flow);

// Decodes the instruction that holds the byte at `address`.
bool code_decode_around(const struct code *code, uint64_t address, struct instruction *instruction);
