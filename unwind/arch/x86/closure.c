// SPDX-License-Identifier: LGPL-3.0-or-later
#include "closure.h"

#define HAS(code, address, bytes) code_matches(code, address, bytes, sizeof(bytes) - 1)
#define ENDBR64 "\xf3\x0f\x1e\xfa"

enum {
    LEA_SIZE = 7,
    STATIC_SIZE = 30,
    STATIC_FRAME = 16,
};

// The kind that is written at run time: lea START(%rip), %r10; jmp *TARGET(%rip)
static bool starts_generated(const struct code *code, uint64_t address)
{
    return HAS(code, address, "\x4c\x8d\x15\xf5\xff\xff\xff\xff\x25\x07\0\0\0") ||
           HAS(code, address, "\x4c\x8d\x15\xf9\xff\xff\xff\xff\x25\x03\0\0\0");
}

// The kind that is mapped from the library: sub $16, %rsp; mov %r10, (%rsp); mov DATA(%rip), %r10;
// mov %r10, 8(%rsp); mov TARGET(%rip), %r10; jmp *%r10
static bool starts_static(const struct code *code, uint64_t address)
{
    return HAS(code, address, "\x48\x83\xec\x10\x4c\x89\x14\x24\x4c\x8b\x15") &&
           HAS(code, address + 15, "\x4c\x89\x54\x24\x08\x4c\x8b\x15") &&
           HAS(code, address + 27, "\x41\xff\xe2");
}

// Negative if it is no trampoline.
static int bytes_pushed(const struct code *code, uint64_t address)
{
    if (HAS(code, address, ENDBR64))
        address += sizeof ENDBR64 - 1;
    if (starts_generated(code, address) ||
        (HAS(code, address, "\xff\x25") && starts_generated(code, address - LEA_SIZE)))
        return 0;
    for (unsigned back = 0; back < STATIC_SIZE && !code->reader; back++)
        if (starts_static(code, address - back))
            return back ? STATIC_FRAME : 0;
    return -1;
}

bool layout_in_closure_trampoline(const struct code *code, uint64_t address, struct layout *layout)
{
    int pushed = code->word_size == 8 ? bytes_pushed(code, address) : -1;
    if (pushed < 0)
        return false;
    *layout = (struct layout){.cfa = value_add(value_initial(X86_SP), pushed + code->word_size)};
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        layout->saved[number] = value_initial(number);
    return true;
}
