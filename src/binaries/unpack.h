// SPDX-License-Identifier: GPL-3.0-or-later
// Compressed sections, as files. Large ones are unpacked once, into the cache, so that they cost a
// reader only the pages that it touches.
#pragma once

#include "binaries/elf_file.h"

// Where in its file a section's data lies, after any header of its compression.
struct section_extent {
    uint64_t offset, size, unpacked_size;
    uint32_t compression; // as in a compression header, or 0
};

// `elf` was opened from `fd`. False if the section is NULL, empty or damaged, or if its
// compression is unknown.
bool section_locate(int fd, Elf *elf, Elf_Scn *section, struct section_extent *extent);
// Gives a descriptor, or -1 if the data is damaged. Sets `*is_costly` if a large section had to be
// unpacked into memory.
int section_unpack(int fd, Elf *elf, const struct section_extent *extent, bool *is_costly);
