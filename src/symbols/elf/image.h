// SPDX-License-Identifier: GPL-3.0-or-later
// One ELF file, opened for naming its code. Addresses are those of link time.
#pragma once

#include "binaries/binaries.h"
#include "binaries/elf_file.h"
#include "symbols/symbol_table.h"
#include "unwind/unspool.h"

struct code_segment {
    uint64_t offset, size, address;
};

struct image {
    struct binary *binary;
    Elf *elf;
    GElf_Ehdr header;
    VEC(struct code_segment) code_segments;
    struct symbol_table table;
    int dwarf_fd; // of the file itself or of its debug file; or -1

    Elf *debug_elf, *mini_debug_elf, *unwind_elf;
    struct unspool_module *unwind_tables; // opened on first need
};

// NULL if the file cannot be had.
struct image *image_open(struct binary *binary);
void image_free(struct image *image);
DEFINE_OWNED(image)

// An offset outside the code comes back unchanged.
uint64_t image_address_of_offset(const struct image *image, uint64_t offset);
// Fails if the range is not all code.
struct cursor image_code(const struct image *image, uint64_t start, uint64_t end);

// The unwinder's view of the file, which the image owns; or NULL.
struct unspool_module *image_module(struct image *image);

struct extent {
    uint64_t start, end;
    const struct symbol *symbol; // NULL if the function has none
    bool is_inferred; // from its instructions, so that another function may lie within it
};

// By the symbols, the unwind tables, or else the instructions. False for padding.
bool image_find_function(struct image *image, uint64_t address, struct extent *function);

// Adds the code symbols of `elf` to the table. Returns whether it has a full symbol table.
bool elf_symbols_add(Elf *elf, struct symbol_table *table);
// The ELF file within .gnu_debugdata, or NULL.
Elf *elf_open_mini_debug_info(Elf *elf);
