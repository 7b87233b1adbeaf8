// SPDX-License-Identifier: LGPL-3.0-or-later
// Measures the commonest x86 instructions ten times as fast as the decoder does. That matters where
// whole functions are read for the sake of a few of their instructions.
#pragma once

#include "unwind/arch/code.h"

enum {
    OPCODE_ESCAPE = 0x0f
};

struct skimmed {
    uint8_t length;  // 0 for any other instruction, which takes the decoder
    uint16_t opcode; // with the escape, if it has one, in the high byte
};

struct skimmed code_skim(const struct code *code, uint64_t address);
