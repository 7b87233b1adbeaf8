// SPDX-License-Identifier: LGPL-3.0-or-later
// A run of machine code, and what can be said of an instruction in any instruction set.
#pragma once

#include "unwind/cursor.h"

struct code {
    uint64_t address; // of the first byte
    struct cursor bytes;
    uint8_t word_size;
};

static inline bool code_contains(const struct code *code, uint64_t address)
{
    return address - code->address < cursor_left(&code->bytes);
}

// The bytes from `address` on; none if it lies outside.
static inline struct cursor code_from(const struct code *code, uint64_t address)
{
    struct cursor bytes = code->bytes;
    cursor_take(&bytes, address - code->address);
    return bytes;
}

static inline bool code_matches(const struct code *code, uint64_t address, const void *bytes,
                                size_t size)
{
    struct cursor rest = code_from(code, address);
    const uint8_t *found = cursor_take(&rest, size);
    return found && memcmp(found, bytes, size) == 0;
}

// Where control can go from one instruction.
struct flow {
    uint64_t next;   // the address after it
    uint64_t target; // if it has one
    bool is_call;
    bool is_jump; // conditional or not
    bool falls_through;
    bool has_target; // it is a direct call or jump
};

// Tells an analysis where a file's symbols say that the function at `address` starts. It is a
// callback so that the symbols are read only for an analysis that needs them.
struct function_starts {
    bool (*find)(void *context, uint64_t address, uint64_t *start);
    void *context;
};
