// SPDX-License-Identifier: LGPL-3.0-or-later
// A retpoline replaces an indirect jump or a return, as a defence against Spectre. It calls past a
// loop that traps speculation, and then overwrites or drops the return address of that call:
//
//         call 2f
//     1:  pause; lfence; jmp 1b
//     2:  mov %rax, (%rsp)      or      lea 8(%rsp), %rsp
//         ret
#pragma once

#include "unwind/arch/code.h"

enum retpoline {
    RETPOLINE_NONE,
    RETPOLINE_JUMP,
    RETPOLINE_RETURN,
};

// Which kind starts, with its call, at this address.
enum retpoline retpoline_at(const struct code *code, uint64_t address);
