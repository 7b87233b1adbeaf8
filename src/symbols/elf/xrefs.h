// SPDX-License-Identifier: GPL-3.0-or-later
// The addresses that a stretch of machine code mentions.
#pragma once

#include "symbols/elf/image.h"
#include "unwind/arch/code.h"

typedef VEC(struct xref) xrefs;

// These append them in the order of the code, and find none on an architecture that is not known.
// A jump is of the kind XREF_JUMP or XREF_SLOT.
void xrefs_scan_jumps(const struct image *image, uint64_t start, uint64_t end, xrefs *found);
// The same without the slots, and much faster.
void xrefs_scan_direct_jumps(const struct image *image, uint64_t start, uint64_t end, xrefs *found);
void xrefs_scan_addresses(const struct image *image, uint64_t start, uint64_t end, xrefs *found);
