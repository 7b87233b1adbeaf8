// SPDX-License-Identifier: LGPL-3.0-or-later
// Gathers the evidence for where functions begin, in a window of code that tables do not describe.
#pragma once

#include "unwind/module/layout.h"
#include "unwind/module/module.h"

// What is known of one byte.
enum mark {
    MARK_UNDESCRIBED = 1 << 0, // at every byte that the survey covers
    MARK_OUTSIDE = 1 << 1,     // here starts padding, data, or a function of known size
    // What the sweep found, at the first byte of an instruction.
    MARK_INSTRUCTION = 1 << 2,
    MARK_FIRST = 1 << 3,         // of a section, or after a function of known size
    MARK_AFTER_END = 1 << 4,     // the one before it does not fall through, padding apart
    MARK_AFTER_CALL = 1 << 5,    // which may never return
    MARK_AFTER_PADDING = 1 << 6, // that follows such a call
    MARK_BRANCH = 1 << 7,
    MARK_INDIRECT_JUMP = 1 << 8,
    // References to it. Other code is what lies outside the window, or is described.
    MARK_CALLED = 1 << 9,
    MARK_ENTRY = 1 << 10,     // it has a symbol or a GOT slot, or other code calls or takes it
    MARK_JUMPED_TO = 1 << 11, // by other code
    MARK_LISTED = 1 << 12,    // in data, as a function or as a case of a switch
};

enum edge_kind {
    EDGE_BRANCH, // a conditional jump
    EDGE_JUMP,
    EDGE_ADDRESS,
};

// Within the undescribed code, by offsets in the window.
struct edge {
    uint32_t from, to;
    enum edge_kind kind;
};

struct survey {
    struct code window;
    uint32_t size;
    uint16_t *marks;    // a set of enum mark for each byte, and one more
    struct edge *edges; // sorted by `to`
    size_t edge_count;
};

// References are sought within `reach` bytes of the window, and in sections of data up to that
// size. False if memory is short. Either way, it must be cleared.
bool survey_take(struct survey *survey, struct unspool_module *module, const struct layout *layout,
                 const struct code *window, uint64_t reach);
void survey_clear(struct survey *survey);
