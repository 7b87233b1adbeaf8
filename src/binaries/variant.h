// SPDX-License-Identifier: GPL-3.0-or-later
// Tells apart builds that have one build id. GNU ld leaves the symbol table out of its hash, so to
// rename a function may change nothing, and some build systems give every build the same id.
// A variant is a hash of 24 bits, of the file's layout and of its functions' names.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    VARIANT_UNKNOWN = 0,
    VARIANT_LOST = 1, // the file had changed before the recorder could look at it
};

uint32_t file_variant(int fd);
// Whether the file's names are ones that its build id may not cover.
bool file_may_have_twin(int fd);
// Whether it is that variant, or the same before or after stripping, as far as can be known.
// If it `is_offered` by the user, it may have names that the variant lacked.
bool file_fits_variant(int fd, uint32_t variant, bool is_offered);

// Caches and bundles hold the first variant as the part "elf", and each other one as this.
char *variant_part(uint32_t variant);
// The part for `fd`, where "elf" is the file `first`, or -1.
char *variant_choose_part(int fd, int first);
