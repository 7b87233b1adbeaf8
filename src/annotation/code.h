// SPDX-License-Identifier: GPL-3.0-or-later
// Turns the functions around some addresses into an annotation's pieces and instructions.
#pragma once

#include "annotation/listing.h"
#include "symbols/elf/image.h"

// Appends them in order of address, and without lines. Each site is then within an instruction,
// which has no text if no function is known there. Without `image`, that goes for all.
void code_add_pieces(struct annotation *annotation, struct symbols *symbols, struct image *image,
                     const struct site *sites, size_t count);
// The function at a place, with the suffix that marks a clone or a cold part.
const char *code_name(struct annotation *annotation, const struct image *image,
                      const struct resolution *place);
