// SPDX-License-Identifier: GPL-3.0-or-later
// Where one ELF file keeps its data, and the names of its variables. Addresses are those of link
// time.
#pragma once

#include "binaries/binaries.h"
#include "symbols/symbol_table.h"

#include <gelf.h>

struct variables;

// NULL if the file cannot be had. Its symbols are read on first need.
struct variables *variables_open(struct binary *binary);
void variables_free(struct variables *variables);

// The address of a byte of the file's code. False if the offset is not in a segment of code.
bool variables_code_address(const struct variables *variables, uint64_t offset, uint64_t *address);
// The loaded segment that holds the address, or NULL.
const GElf_Phdr *variables_segment(const struct variables *variables, uint64_t address);
// The variable that holds the address, under its best name; or NULL.
const struct symbol *variables_find(struct variables *variables, uint64_t address);
