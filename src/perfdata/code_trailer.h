// SPDX-License-Identifier: GPL-3.0-or-later
// Generated code is in no file, and only its instructions show whether it keeps a frame pointer,
// and whether a sample fell outside a function's frame. So a recorder adds that to the sample,
// after its last field.
#pragma once

#include "perfdata/sample.h"

// How a process's generated code lays out its frames. The values are part of the file format.
enum jit_frames {
    JIT_FRAMES_WITHOUT_FP = 1,
    JIT_FRAMES_ONLY_PADDING = 2, // all of them hold nothing but a word to align the stack
};

// In a record, it follows the four bytes "UNSC".
struct code_trailer {
    uint8_t frames; // a set of enum jit_frames
    uint8_t size;
    uint8_t code[58]; // from the sampled address on
};

// Replaces the record, and its block, by a copy with the trailer.
void code_trailer_append(struct record *record, const struct sample *sample,
                         const struct code_trailer *trailer);
// Gives 0 and no code for a sample without one.
uint8_t code_trailer_parse(const struct sample *sample, struct cursor *code);
