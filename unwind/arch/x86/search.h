// SPDX-License-Identifier: LGPL-3.0-or-later
// Follows every path from an address, visiting each instruction once.
//
// The danger is a call that never returns: what comes after it belongs to other code. So a path
// that passes a call, unless of a self-contained callee or a function pointer, is doubtful, and is
// followed only when all paths with fewer doubts have ended.
#pragma once

#include "state.h"

// Calls are made on a stack that is aligned to this, and so every frame ends at a multiple of it.
enum {
    STACK_ALIGNMENT = 16
};

struct path {
    uint64_t address;
    struct state state;   // before the instruction at `address`
    struct value call_sp; // at its last call that had to be aligned
    unsigned doubts;
};

struct search;

// NULL if memory is short.
struct search *search_new(const struct code *code, uint64_t start);
struct search *search_in_callee(const struct code *code, uint64_t start, size_t max_visits,
                                unsigned depth);
void search_free(struct search *search);
// The next instruction and the path that led to it, or false at the end. Valid until the next call.
bool search_next(struct search *search, const struct path **path,
                 const struct instruction **instruction);
// Ends the present path before its instruction.
void search_drop_path(struct search *search);
// Whether a path has come to a call of anything but a self-contained callee.
bool search_has_called_out(const struct search *search);
// Whether it has reached its limit of instructions.
bool search_was_cut(const struct search *search);

// Charges the code's file for an instruction. A branch costs more, as it leaves a copy of the path.
static inline bool search_pay(const struct code *code, const struct instruction *instruction)
{
    ZydisInstructionCategory category = instruction->info.meta.category;
    return code_spend(
        code, category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_CALL ? 8 : 1);
}

// Whether `sp` could be the stack pointer at a call, given the calls that the path has passed.
static inline bool path_is_aligned_with(const struct path *path, struct value sp)
{
    return !value_comparable(path->call_sp, sp) ||
           (path->call_sp.offset - sp.offset) % STACK_ALIGNMENT == 0;
}
