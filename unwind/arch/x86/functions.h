// SPDX-License-Identifier: LGPL-3.0-or-later
// Where functions begin: by their symbols, or else by the instructions that refer to them.
#pragma once

#include "code.h"

#include <libelf.h>

struct function_range {
    uint64_t start, size;
};

// Sorted by start.
struct function_table {
    struct function_range *ranges;
    size_t count;
};

// A file without symbols, or a shortage of memory, gives an empty table.
struct function_table function_table_read(Elf *elf);
void function_table_clear(struct function_table *table);
bool function_table_find(const struct function_table *table, uint64_t address, uint64_t *start);

struct function_guess {
    uint64_t start;
    bool is_called; // otherwise its address is only taken, and it could be a label
};

// The closest address at or below `address` that nearby code calls or takes.
bool function_guess_start(const struct code *code, uint64_t address, struct function_guess *guess);
