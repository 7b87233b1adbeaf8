// SPDX-License-Identifier: GPL-3.0-or-later
// The addresses that a stretch of machine code mentions.
#pragma once

#include "symbols/elf/image.h"

enum reference_kind {
    REFERENCE_ADDRESS, // it is put in a register
    REFERENCE_JUMP,
    REFERENCE_SLOT, // the code jumps to what is stored there
};

struct reference {
    uint64_t from, to;
    enum reference_kind kind;
};

typedef VEC(struct reference) references;

// Appends them in the order of the code. Finds none on an architecture that it does not know.
void references_scan(const struct image *image, uint64_t start, uint64_t end, references *found);
