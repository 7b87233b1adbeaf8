// SPDX-License-Identifier: GPL-3.0-or-later
// What version 0.1.0 put after the last field of a raw sample, if its process had generated code.
#pragma once

#include "perfdata/sample.h"

// How that code lays out its frames. The values are part of the file format.
enum jit_frames {
    JIT_FRAMES_WITHOUT_FP = 1,
    JIT_FRAMES_ONLY_PADDING = 2, // all of them hold nothing but a word to align the stack
};

struct code_trailer {
    uint8_t frames;      // a set of enum jit_frames
    struct cursor bytes; // the code from the sampled address on
};

// A sample without a trailer gives an empty one.
static inline struct code_trailer code_trailer_of(const struct sample *sample)
{
    const uint32_t magic = 'U' | 'N' << 8 | 'S' << 16 | 'C' << 24;
    struct cursor bytes = sample->trailer;
    if (cursor_u32(&bytes) != magic)
        return (struct code_trailer){0};
    uint8_t frames = cursor_u8(&bytes), size = cursor_u8(&bytes);
    return (struct code_trailer){frames, cursor_split(&bytes, size)};
}
