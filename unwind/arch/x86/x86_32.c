// SPDX-License-Identifier: LGPL-3.0-or-later
// The table of 32-bit x86.
#include "x86.h"

#include <elf.h>

enum {
    SKIP = UINT8_MAX
};

static const uint8_t context_registers[] = {
    SKIP,   SKIP,   SKIP,   SKIP,   X86_DI, X86_SI, X86_BP, X86_SP,
    X86_BX, X86_DX, X86_CX, X86_AX, SKIP,   SKIP,   X86_IP,
};

static const struct signature signatures[] = {
    // mov $SYS_rt_sigreturn, %eax; int $0x80. Three arguments, the siginfo and 20 bytes of the
    // ucontext precede the registers. In glibc, no padding follows a restorer.
    {SIGNATURE(SIGRETURN, "\xb8\xad\0\0\0\xcd\x80", 0, 7), .context_offset = 12 + 128 + 20,
     .may_abut_function = true},
    // pop %eax; mov $SYS_sigreturn, %eax; int $0x80
    {SIGNATURE(SIGRETURN, "\x58\xb8\x77\0\0\0\xcd\x80", 0, 0), .context_offset = 4},
    {SIGNATURE(SIGRETURN, "\x58\xb8\x77\0\0\0\xcd\x80", 1, 8), .context_offset = 0,
     .may_abut_function = true},
    // glibc: mov $SYS_clone, %eax; mov %ebx, (%ecx); int $0x80; three pops; test; jl; jz
    {SIGNATURE(CLONE, "\xb8\x78\0\0\0\x89\x19\xcd\x80", 9, 20)},
    // glibc: mov $SYS_clone3, %eax; int $0x80; test %eax, %eax; jz
    {SIGNATURE(CLONE, "\xb8\xb3\x01\0\0\xcd\x80\x85\xc0", 7, 9)},
    // The end of glibc's makecontext: lea (%esp, %ebx, 4), %esp; cmpl $0, (%esp)
    {SIGNATURE(ROOT, "\x8d\x24\x9c\x83\x3c\x24\0", 0, 30)},
    // The end of glibc's _start: hlt; mov (%esp), %ebx; ret
    {SIGNATURE(PC_THUNK, "\xf4\x8b\x1c\x24\xc3", 1, 4)},
};

static const struct rule frame_record = FRAME_RECORD(X86_BP, 4);

const struct arch arch_x86 = {
    .id = UNSPOOL_ARCH_X86,
    .elf_machine = EM_386,
    .word_size = 4,
    .sp = X86_SP,
    .fp = X86_BP,
    .ip = X86_IP,
    .result = X86_AX,
    .word_mask = UINT32_MAX,
    .code_address_mask = UINT32_MAX,
    .context_registers = context_registers,
    .context_size = sizeof context_registers,
    .signatures = signatures,
    .signature_count = sizeof signatures / sizeof *signatures,
    .frame_record = &frame_record,
    .relocations = {R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_RELATIVE, R_386_IRELATIVE},
    X86_OPERATIONS,
};
