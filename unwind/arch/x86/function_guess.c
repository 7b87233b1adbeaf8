// SPDX-License-Identifier: LGPL-3.0-or-later
#include "function_guess.h"

#include "x86.h"

enum {
    MAX_GUESSED_SIZE = 16 * 1024,
    REFERENCE_DISTANCE = 128 * 1024, // a function without a symbol is used within its source file
};

static bool may_be_better(void *context, uint64_t to)
{
    const struct function_guess *best = context;
    return to > best->start || (to == best->start && !best->is_called);
}

static void keep_closest(void *context, struct xref xref)
{
    struct function_guess *best = context;
    *best = (struct function_guess){xref.to, xref.kind == XREF_CALL};
}

bool function_guess_start(const struct code *code, uint64_t address, struct function_guess *guess)
{
    if (!code_contains(code, address))
        return false;
    *guess = (struct function_guess){0};
    uint64_t before = address - code->address;
    uint64_t first = address - (before < REFERENCE_DISTANCE ? before : REFERENCE_DISTANCE);
    const struct xref_search search = {
        .from_start = first,
        .from_end = first + 2 * REFERENCE_DISTANCE,
        .to_start = address < MAX_GUESSED_SIZE ? 0 : address - MAX_GUESSED_SIZE + 1,
        .to_end = address + 1,
        .kinds = 1U << XREF_CALL | 1U << XREF_ADDRESS,
        .is_wanted = may_be_better,
        .visit = keep_closest,
        .context = guess,
    };
    x86_find_xrefs(code, &search);
    return guess->start && code_contains(code, guess->start);
}
