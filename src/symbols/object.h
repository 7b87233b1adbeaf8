// SPDX-License-Identifier: GPL-3.0-or-later
// Names addresses within one ELF file.
#pragma once

#include "symbols/arena.h"
#include "symbols/elf/image.h"
#include "symbols/symbols.h"

struct query {
    uint64_t address;
    struct resolution *result;
    // Filled in stages. The last frame's function is NULL until something has named it.
    struct source_frame *frames;
    bool has_no_unit; // it is in the PLT, or stands for several folded functions
    bool is_twin;     // one of those functions, which only a description under its name fits
    bool has_one_description; // among its twins, since the compiler folded them and no linker
};

typedef VEC(struct query) queries;

// Sets the frames, aliases and addresses of the results. Returns a warning, or NULL.
const char *object_resolve(struct image *image, queries *wanted,
                           const struct symbols_options *options, struct arena *arena);

// Gives a result its one frame.
void resolution_set_function(struct resolution *result, const char *function, struct arena *arena);
// "file+0xADDRESS", for code that has no name.
const char *name_by_address(const char *path, uint64_t address, struct arena *arena);
