// SPDX-License-Identifier: LGPL-3.0-or-later
// Joins the pieces of generated code that a sample offers, and notes which of them were read.
#pragma once

#include "unwind/frame/frame_state.h"

enum {
    GENERATED_MAX_PIECES = 32, // that are read through one view; any more count as absent
    GENERATED_SEAM_BYTES = 16, // more than an instruction
};

struct generated_view {
    struct code_reader reader; // first, so that a pointer to it is one to the view
    struct code code;
    const struct frame_state *frame;
    // In the order in which they were first read. An absent one has no size.
    struct viewed_piece {
        uint64_t asked; // the address by which it was found
        struct unspool_code code;
    } pieces[GENERATED_MAX_PIECES];
    unsigned count, last;
    uint8_t seam[2 * GENERATED_SEAM_BYTES];
};

// `view->code` points back at the view, so that must not move.
void generated_view_init(struct generated_view *view, const struct frame_state *frame);
// Whether that holds for any piece that has been read.
bool generated_view_may_be_newer(const struct generated_view *view);

// The piece at an address. Where there is none, it has no size but an id all the same.
struct unspool_code generated_piece_at(const struct frame_state *frame, uint64_t address);
