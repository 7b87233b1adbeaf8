// SPDX-License-Identifier: GPL-3.0-or-later
// The section headers of a 64-bit ELF file that we put together in memory.
#pragma once

#include "base/vec.h"
#include "unwind/cursor.h"

#include <elf.h>

// Zero is empty.
struct section_table {
    VEC(Elf64_Shdr) headers;
    VEC(char) names;
};

// Returns the section's index.
uint16_t section_table_add(struct section_table *table, const char *name, Elf64_Shdr header);
size_t section_table_size(const struct section_table *table);
// Writes the table at `offset`, a multiple of 8, and points the ELF header of `file` at it.
void section_table_write(const struct section_table *table, void *file, uint64_t offset);
void section_table_clear(struct section_table *table);

// The ELF header of a file that has nothing but sections.
Elf64_Ehdr section_table_bare_header(void);

// These three make such a file, with a copy of each section. One that is empty is left out.
GByteArray *section_table_begin_image(void);
void section_table_put(struct section_table *table, GByteArray *image, const char *name,
                       struct cursor contents);
void section_table_end_image(const struct section_table *table, GByteArray *image);
