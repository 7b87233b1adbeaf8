// SPDX-License-Identifier: LGPL-3.0-or-later
// What one instruction does to the registers, as far as finding a saved stack pointer takes.
#pragma once

#include "unwind/arch/code.h"

// Registers have their DWARF numbers.
struct move {
    enum {
        MOVE_OTHER,           // all that it writes becomes unknown
        MOVE_COPY,            // to = from
        MOVE_LOAD,            // to = *(from + offset)
        MOVE_SUBTRACT,        // to = from - other
        MOVE_SUBTRACT_LOADED, // to -= *(from + offset)
        MOVE_RETURN,
        MOVE_SYSTEM_CALL,
    } kind;
    uint8_t to, from, other;
    int32_t offset;
    uint32_t written; // a bit for each register, `to` among them
};
