// SPDX-License-Identifier: GPL-3.0-or-later
// PLT stubs have no symbols. Each jumps through a slot, whose relocation names its function.
#pragma once

#include "symbols/elf/image.h"

struct plt;

// Borrows the image.
struct plt *plt_new(struct image *image);
void plt_free(struct plt *plt);
DEFINE_OWNED(plt)

// The stub at the address, under the name of the function that it leads to; or NULL.
const struct symbol *plt_find(struct plt *plt, uint64_t address);
// The symbol whose address the dynamic linker puts into the slot; or NULL.
const char *plt_name_slot(struct image *image, uint64_t slot);
