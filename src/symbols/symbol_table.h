// SPDX-License-Identifier: GPL-3.0-or-later
// Named address ranges, which may nest or share a start.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

// From the best to be shown to the worst.
enum symbol_rank {
    RANK_GLOBAL,
    RANK_WEAK,
    RANK_LOCAL,
    RANK_OBSOLETE, // a version kept for old programs
};

struct symbol {
    uint64_t start, end;
    const char *name;      // borrowed
    uint32_t enclosing;    // set by the table
    uint8_t rank;          // enum symbol_rank
    bool has_no_size : 1;  // so `end` is only a bound, which the table lowers to the next symbol
    bool was_unsized : 1;  // in the file; it may have taken the size of an alias since
    bool may_be_label : 1; // it is local, and has neither a type nor a size
    bool is_static : 1;    // local to its source file, and not merely hidden
    bool is_hidden : 1;    // by its visibility, which not every linker keeps
    bool is_ifunc : 1;     // this is the resolver of the function that it names
};

struct symbol_table {
    VEC(struct symbol) symbols;
};

// Must come between the last addition and the first lookup.
void symbol_table_index(struct symbol_table *table);
// The innermost symbol at the address, or NULL. It is the last of those that share its start.
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
// Steps from a symbol that was found to the other names of its code. NULL after the last.
const struct symbol *symbol_table_next_alias(const struct symbol_table *table,
                                             const struct symbol *symbol);
const struct symbol *symbol_table_best_alias(const struct symbol_table *table,
                                             const struct symbol *symbol);
// NASM names a local label "function.label". Gives that function, or else the symbol itself.
const struct symbol *symbol_table_label_owner(const struct symbol_table *table,
                                              const struct symbol *symbol);
// Whether programmers are likelier to know `symbol` than `other`: malloc, not __libc_malloc.
bool symbol_is_better(const struct symbol *symbol, const struct symbol *other);

// The index of the first item that is not below `value`, in an array sorted by a leading uint64_t.
static inline size_t first_not_below(const void *items, size_t count, size_t size, uint64_t value)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * size) < value)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
#define FIRST_NOT_BELOW(vec, value) \
    first_not_below((vec)->items, (vec)->count, sizeof *(vec)->items, value)

// For qsort(), on such items.
int compare_leading_address(const void *left, const void *right);
