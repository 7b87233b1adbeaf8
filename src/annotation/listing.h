// SPDX-License-Identifier: GPL-3.0-or-later
// Fills an annotation with the pieces, instructions and lines around the frames that were hit.
#pragma once

#include "annotation/annotation.h"

// A frame of the function.
struct site {
    uint64_t address;
    uint32_t frame, object;
    bool was_interrupted;            // so the address is the first byte of an instruction
    uint32_t piece, instruction;     // set by the listing
    uint32_t first_loop, loop_count; // those around it, in a list of the annotation's making
};

// The sites are those in one object, in order of address.
void listing_add(struct annotation *annotation, struct symbols *symbols, struct site *sites,
                 size_t count);
