// SPDX-License-Identifier: LGPL-3.0-or-later
// DWARF register numbers, from the ABIs of x86-64 and 32-bit x86.
#pragma once

enum x86_64_register {
    X86_64_AX,
    X86_64_DX,
    X86_64_CX,
    X86_64_BX,
    X86_64_SI,
    X86_64_DI,
    X86_64_BP,
    X86_64_SP,
    X86_64_R8,
    X86_64_R9,
    X86_64_R10,
    X86_64_R11,
    X86_64_R12,
    X86_64_R13,
    X86_64_R14,
    X86_64_R15,
    X86_64_IP,
};

enum x86_register {
    X86_AX,
    X86_CX,
    X86_DX,
    X86_BX,
    X86_SP,
    X86_BP,
    X86_SI,
    X86_DI,
    X86_IP,
};
