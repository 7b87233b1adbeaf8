// SPDX-License-Identifier: LGPL-3.0-or-later
// An architecture is run-time data, so every build unwinds all of them.
#pragma once

#include "unwind/region.h"
#include "unwind/rule.h"
#include "registers.h"

// A few pieces of C libraries and of the vDSO have no unwind information, or a false one. They are
// hand-written and never change, so their bytes identify them even in a stripped file.
struct signature {
    const char *bytes;
    uint8_t size;
    uint8_t first, last; // the addresses that it speaks for, as offsets from its start
    enum {
        SIGNATURE_ROOT,
        SIGNATURE_CLONE,     // just after the system call
        SIGNATURE_HANDLER,   // libgcc's jump to an exception's handler
        SIGNATURE_SIGRETURN, // a signal handler returns here
    } meaning;
    int16_t context_offset; // for SIGRETURN: from the stack pointer to the saved registers
    const char *mask;       // the bits of `bytes` that count, or NULL for all
};

#define SIGNATURE(what, string, from, to)                                                        \
    .meaning = SIGNATURE_##what, .bytes = (string), .size = sizeof(string) - 1, .first = (from), \
    .last = (to)

struct arch {
    enum unspool_arch id;
    uint8_t word_size;
    uint8_t sp, fp, ip, result; // DWARF numbers
    uint64_t word_mask;
    uint64_t code_address_mask; // clears a return address's signature
    uint32_t link_register_bit; // or 0, where a call pushes its return address
    // The DWARF number of each word of the kernel's `struct sigcontext`, up to the last we need.
    const uint8_t *context_registers;
    uint8_t context_size;
    const struct signature *signatures;
    uint8_t signature_count;
};

extern const struct arch arch_x86_64, arch_x86, arch_aarch64;

// These return NULL if there is none.
const struct arch *arch_by_id(enum unspool_arch id);
const struct arch *arch_by_elf(unsigned machine, unsigned elf_class);
// `*offset` is that of `pc` from the signature's start.
const struct signature *arch_find_signature(const struct arch *arch, const struct region *code,
                                            uint64_t pc, unsigned *offset);

void arch_sigreturn_rule(const struct arch *arch, const struct signature *signature,
                         struct rule *rule);
