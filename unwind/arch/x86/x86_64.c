// SPDX-License-Identifier: LGPL-3.0-or-later
// The table of x86-64.
#include "orc.h"
#include "x86.h"

#include <elf.h>

static const uint8_t context_registers[] = {
    X86_64_R8,  X86_64_R9,  X86_64_R10, X86_64_R11, X86_64_R12, X86_64_R13,
    X86_64_R14, X86_64_R15, X86_64_DI,  X86_64_SI,  X86_64_BP,  X86_64_BX,
    X86_64_DX,  X86_64_AX,  X86_64_CX,  X86_64_SP,  X86_64_IP,
};

static const struct signature signatures[] = {
    // mov $SYS_rt_sigreturn, %rax; syscall. The registers are 40 bytes into the ucontext.
    {SIGNATURE(SIGRETURN, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 0, 9), .context_offset = 40},
    {SIGNATURE(SIGRETURN, "\xb8\x0f\0\0\0\x0f\x05", 0, 7), .context_offset = 40},
    // glibc: mov $SYS_clone or $SYS_clone3, %eax; syscall; test %rax, %rax; jl; jz
    {SIGNATURE(CLONE, "\xb8\x38\0\0\0\x0f\x05\x48\x85\xc0", 7, 12)},
    {SIGNATURE(CLONE, "\xb8\xb3\x01\0\0\x0f\x05\x48\x85\xc0", 7, 12)},
    // musl: syscall; test %eax, %eax; jnz; then the child: xor %ebp, %ebp; pop %rdi; call *%r9
    {SIGNATURE(CLONE, "\x0f\x05\x85\xc0\x75\x0f\x31\xed\x5f", 2, 4)},
    {SIGNATURE(ROOT, "\x31\xed\x5f\x41\xff\xd1", 0, 14)},
    // libgcc: mov %rcx, %rsp; then pop %rcx; jmp *%rcx, or ret
    {SIGNATURE(HANDLER, "\x48\x89\xcc\x59\xff\xe1", 0, 4)},
    {SIGNATURE(HANDLER, "\x48\x89\xcc\xc3", 0, 3)},
    // glibc's __start_context, under every makecontext: mov %rbx, %rsp; mov (%rsp), %rdi; test
    {SIGNATURE(ROOT, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff", 0, 25)},
    // Under each of Boost.Context's fibers: push %rbp; jmp *%rbx; then xor %rdi, %rdi; call _exit
    {SIGNATURE(ROOT, "\x55\xff\xe3\x48\x31\xff\xe8", 3, 3)},
    // The child of the sanitizers' own clone: xor %rbp, %rbp; pop %rax; pop %rdi; call *%rax
    {SIGNATURE(ROOT, "\x48\x31\xed\x58\x5f\xff\xd0", 7, 7)},
};

static const struct rule frame_record = FRAME_RECORD(X86_64_BP, 8);

#define PADDING_FRAME(size)                                                          \
    {                                                                                \
        .method = UNSPOOL_METHOD_ANALYSIS,                                           \
        .cfa = {.kind = LOCATION_VALUE, .base = X86_64_SP, .offset = (size)},        \
        .return_address = {.kind = LOCATION_MEMORY, .base = BASE_CFA, .offset = -8}, \
    }

// The stack is aligned while the word of padding is on it, and not before or after.
static const struct rule *padding_frame(uint64_t sp)
{
    static const struct rule rules[] = {PADDING_FRAME(16), PADDING_FRAME(8)};
    return &rules[sp / 8 % 2];
}

// V8 uses the first, and HotSpot's interpreter and adapters the others.
enum {
    RETURN_ADDRESS_REGISTERS =
        1 << X86_64_R10 | 1 << X86_64_AX | 1 << X86_64_DX | 1 << X86_64_DI | 1 << X86_64_R13
};

const struct arch arch_x86_64 = {
    .id = UNSPOOL_ARCH_X86_64,
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .sp = X86_64_SP,
    .fp = X86_64_BP,
    .ip = X86_64_IP,
    .result = X86_64_AX,
    .word_mask = UINT64_MAX,
    .code_address_mask = UINT64_MAX,
    .context_registers = context_registers,
    .context_size = sizeof context_registers,
    .signatures = signatures,
    .signature_count = sizeof signatures / sizeof *signatures,
    .frame_record = &frame_record,
    .return_address_registers = RETURN_ADDRESS_REGISTERS,
    .padding_frame = padding_frame,
    .kernel_frame_side = x86_64_kernel_frame_side,
    .find_spill_slot = x86_64_find_spill_slot,
    .slot_may_escape = x86_64_slot_may_escape,
    .find_mentions = x86_64_find_mentions,
    .names_its_results = x86_64_names_its_results,
    .relocations = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_RELATIVE, R_X86_64_IRELATIVE},
    .orc = &x86_64_orc,
    X86_OPERATIONS,
};
