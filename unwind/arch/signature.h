// SPDX-License-Identifier: LGPL-3.0-or-later
// A few pieces of C libraries and of the vDSO have no unwind information, or a false one. They are
// hand-written and never change, so their bytes identify them even in a stripped file. Each
// architecture lists the bytes, and unwind/quirks/ acts on what they mean.
#pragma once

#include "unwind/arch/code.h"

struct signature {
    const char *bytes;
    const char *mask; // the bits of `bytes` that count, or NULL for all
    uint8_t size;
    uint8_t first, last; // the addresses that it speaks for, as offsets from its start
    enum {
        SIGNATURE_ROOT,
        SIGNATURE_CLONE,     // just after the system call
        SIGNATURE_HANDLER,   // the jump to an exception's handler
        SIGNATURE_PC_THUNK,  // gives its caller that caller's own address
        SIGNATURE_SIGRETURN, // a signal handler returns here
    } meaning;

    // For SIGRETURN only.
    int16_t context_offset; // from the stack pointer to the saved registers
    bool may_abut_function; // no padding need follow it
    bool has_false_cfi;     // even where its CFI is marked as a signal frame
    bool starts_its_symbol; // no padding precedes it
};

#define SIGNATURE(what, string, from, to)                                                        \
    .meaning = SIGNATURE_##what, .bytes = (string), .size = sizeof(string) - 1, .first = (from), \
    .last = (to)

struct signature_match {
    const struct signature *signature; // or NULL
    unsigned offset;                   // of the address from the signature's start
};

struct signature_match signature_find(const struct signature *signatures, size_t count,
                                      const struct code *code, uint64_t address);
