// SPDX-License-Identifier: LGPL-3.0-or-later
// Finds things in an ELF file.
#pragma once

#include "unwind/region.h"

#include <gelf.h>

// These return an empty region if there is no such thing, or if the file is cut short of it.
// A compressed section is decompressed, into memory that `elf` owns.
struct region elf_section_named(Elf *elf, const char *name);
struct region elf_segment_bytes(Elf *elf, const GElf_Phdr *segment);
// As they are in the file.
struct region elf_raw_section(Elf *elf, const GElf_Shdr *section);
// From `address` to the end of the segment that holds it.
struct region elf_bytes_from(Elf *elf, uint64_t address);

// Steps through the program headers. Start with `*index` at 0.
bool elf_next_segment(Elf *elf, int *index, GElf_Phdr *segment);
