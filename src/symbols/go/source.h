// SPDX-License-Identifier: GPL-3.0-or-later
// Reads the lines and the inlined calls of a function from Go's table.
#pragma once

#include "symbols/symbols.h"
#include "unwind/tables/go.h"

struct go_source {
    struct go_table table;
    struct cursor function_data; // go:func.*, which holds the trees of inlined calls; or empty
};

// False unless it is a Go program. Borrows from `elf`.
bool go_source_open(struct go_source *source, Elf *elf);

typedef VEC(struct source_frame) source_frames;

// Appends the frames at `address`, innermost first. Their strings lie in the file.
void go_source_frames(const struct go_source *source, const struct go_function *function,
                      uint64_t address, source_frames *frames);
