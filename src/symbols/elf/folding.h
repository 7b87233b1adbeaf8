// SPDX-License-Identifier: GPL-3.0-or-later
// Several symbols at one address may be names for one function, as malloc and __libc_malloc are.
// Or they may be different functions with equal code, which the linker or the compiler has folded
// into one. The symbol table does not say which, so this goes by the names and by the linker.
#pragma once

#include "symbols/arena.h"
#include "symbols/elf/image.h"

// Whether the file was made by a linker that can fold functions.
bool image_may_be_folded(const struct image *image);
// Whether a folded function may have lost its symbol, to the linker or to stripping.
bool image_may_lack_folded_symbols(const struct image *image);

// What is known of some code, apart from its symbols.
struct folding_evidence {
    bool linker_folds;
    GPtrArray *described; // names of functions that the debug information places there
    size_t count;         // of all that it places there, if that list lacks some; else 0
};

// The demangled names, sorted and up to a NULL, of the functions that were folded into the one of
// `symbol`, which may be NULL, that one included. NULL if there is only one.
const char *const *folded_names(const struct symbol_table *table, const struct symbol *symbol,
                                const struct folding_evidence *evidence, struct arena *arena);
