// SPDX-License-Identifier: GPL-3.0-or-later
// Where the functions of a program's files lie, by symbols that the unwinder need not have.
#pragma once

#include "process/space.h"

enum code_kind {
    CODE_UNKNOWN,
    CODE_FUNCTION,
    CODE_PART, // of a function that starts elsewhere, such as its .cold part
    CODE_STUB, // it only passes a call on: a PLT entry or a retpoline thunk
    CODE_GOT,  // no code, but a call through one of its slots has a fixed target
};

struct code_range {
    uint64_t start, end;
    enum code_kind kind;
};

struct functions;

// A file's symbols are those of FILE.symbols, or of its debug file by build id in one of
// `debug_directories`, which ends with NULL, or its own. If it has none, each FDE and each dynamic
// symbol counts as a function.
struct functions *functions_new(char **debug_directories);
void functions_free(struct functions *functions);
DEFINE_OWNED(functions)

// What lies at `address`, which is in the same file as the instruction at `code`.
struct code_range functions_find(struct functions *functions, const struct space *space,
                                 uint64_t code, uint64_t address);
// Prints a line for each file that had no symbols.
void functions_print_stripped(const struct functions *functions);
