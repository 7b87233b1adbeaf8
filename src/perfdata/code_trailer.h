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
    JIT_FRAMES_WITH_FP = 4,
};

enum {
    CODE_TRAILER_MAX_PIECES = 24
};

struct code_piece {
    uint64_t address;
    struct cursor bytes; // borrowed
};

struct code_trailer {
    uint8_t frames; // a set of enum jit_frames
    uint8_t count;
    struct code_piece pieces[CODE_TRAILER_MAX_PIECES];
};

// Replaces the record, and its block, by a copy with the trailer. The pieces must be a few
// kilobytes in all.
void code_trailer_append(struct record *record, const struct sample *sample,
                         const struct code_trailer *trailer);
// `ip` is the sample's address in user space. A sample without a trailer gives an empty one.
void code_trailer_parse(const struct sample *sample, uint64_t ip, struct code_trailer *trailer);
