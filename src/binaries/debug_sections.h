// SPDX-License-Identifier: GPL-3.0-or-later
// An ELF file in memory that holds some DWARF sections of another, unpacked.
//
// Given the file itself, libdw would unpack every section at each opening, and would open whatever
// other files it names. Here each section is mapped from where it lies, in the file or the cache.
#pragma once

#include "base/guard.h"
#include "binaries/elf_file.h"

struct debug_sections {
    Elf *elf;
    bool is_costly; // a large section had to be unpacked into memory
    char *memory;
    size_t size;
};

// `original` was opened from `fd`, and neither is needed afterwards. `kinds` are names such as
// "info" for .debug_info, up to a NULL. A section that is absent or damaged is left out.
struct debug_sections *debug_sections_open(int fd, Elf *original, const char *const *kinds);
void debug_sections_free(struct debug_sections *sections);

// Gives back the pages that have been touched. They return if they are needed again.
void debug_sections_release_pages(const struct debug_sections *sections);

// Under either of its names, or NULL.
Elf_Scn *elf_find_debug_section(Elf *elf, const char *kind);
