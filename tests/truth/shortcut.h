// SPDX-License-Identifier: GPL-3.0-or-later
// Nearly all the cost of a step is its trap. A third of x86-64 instructions only choose the next
// address or copy a register, and the tracer can do that to the registers itself.
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    SHORTCUT_ALWAYS = 16 // as a condition
};

struct shortcut {
    enum {
        SHORTCUT_NONE,
        SHORTCUT_NOP,
        SHORTCUT_JUMP,
        SHORTCUT_MOVE,
    } kind;
    uint8_t condition; // of a jump, as instructions encode it
    uint8_t to, from;  // of a move, as they do
    bool is_narrow;    // it moves 32 bits
    uint64_t next, target;
};

struct user_regs_struct;

struct shortcut shortcut_for(const ZydisDecodedInstruction *instruction,
                             const ZydisDecodedOperand *operands, uint64_t address);
void shortcut_take(const struct shortcut *shortcut, struct user_regs_struct *registers);
