// SPDX-License-Identifier: GPL-3.0-or-later
// Compressed sections, as mapped files. Large ones are unpacked once, into the cache, so that they
// cost a reader only the pages that it touches.
#pragma once

#include "binaries/elf_file.h"

// `elf` was opened from `fd`. NULL if the section is damaged or its compression unknown.
// Sets `*is_costly` if a large section had to be unpacked into memory.
GMappedFile *section_unpack(int fd, Elf *elf, Elf_Scn *section, bool *is_costly);
