// SPDX-License-Identifier: LGPL-3.0-or-later
#include "unwind/arch/arch.h"

static const uint8_t context_registers[] = {
    0,  1,  2,  3,  4,  5,  6,  7,          8,          9,          10,
    11, 12, 13, 14, 15, 16, 17, 18,         19,         20,         21,
    22, 23, 24, 25, 26, 27, 28, AARCH64_FP, AARCH64_LR, AARCH64_SP, AARCH64_PC,
};

static const struct signature signatures[] = {
    // mov x8, #SYS_rt_sigreturn; svc #0. The siginfo, 176 bytes of the ucontext and the fault
    // address precede the registers.
    {SIGNATURE(SIGRETURN, "\x68\x11\x80\xd2\x01\0\0\xd4", 0, 8), .context_offset = 128 + 176 + 8},
    // mov x8, #SYS_clone or #SYS_clone3; svc #0; cmp x0, #0; b.eq
    {SIGNATURE(CLONE, "\x88\x1b\x80\xd2\x01\0\0\xd4\x1f\0\0\xf1", 8, 12)},
    {SIGNATURE(CLONE, "\x68\x36\x80\xd2\x01\0\0\xd4\x1f\0\0\xf1", 8, 12)},
    // glibc's __startcontext, under every makecontext: nop or bti; mov x0, x19; cbnz x0; b
    {SIGNATURE(ROOT, "\x1f\x20\x03\xd5\xe0\x03\x13\xaa\0\0\xff\xb5\0\0\0\x14", 0, 12),
     .mask = "\x1f\xf0\xff\xff\xff\xff\xff\xff\x1f\0\xff\xff\0\0\0\xfc"},
};

const struct arch arch_aarch64 = {
    .id = UNSPOOL_ARCH_AARCH64,
    .word_size = 8,
    .sp = AARCH64_SP,
    .fp = AARCH64_FP,
    .ip = AARCH64_PC,
    .result = AARCH64_X0,
    .word_mask = UINT64_MAX,
    // Which bits hold the signature differs between kernels, but none puts code above 48 bits
    // unless the program asks for that very address.
    .code_address_mask = (UINT64_C(1) << 48) - 1,
    .link_register_bit = 1U << AARCH64_LR,
    .context_registers = context_registers,
    .context_size = sizeof context_registers,
    .signatures = signatures,
    .signature_count = sizeof signatures / sizeof *signatures,
};
