// SPDX-License-Identifier: GPL-3.0-or-later
// The addresses that a stretch of machine code mentions.
#pragma once

#include "symbols/elf/image.h"
#include "unwind/arch/code.h"

typedef VEC(struct xref) xrefs;

// Appends them in the order of the code. Finds none on an architecture that it does not know.
void xrefs_scan(const struct image *image, uint64_t start, uint64_t end, xrefs *found);
