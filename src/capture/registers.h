// SPDX-License-Identifier: GPL-3.0-or-later
// The user registers that a sample holds: every general one, since a rule may keep the CFA in any.
#pragma once

#include "unwind/cursor.h"

#include <asm/perf_regs.h>

// The positions count among the sample's registers.
#if defined(__x86_64__)
#define USER_REGISTERS UINT64_C(0xff0fff) // all but ds, es, fs and gs, which the kernel refuses
enum {
    SP_POSITION = PERF_REG_X86_SP,
    RESULT_POSITION = PERF_REG_X86_AX,
};
#define LINK_REGISTER UINT64_C(0)
#elif defined(__aarch64__)
#define USER_REGISTERS UINT64_C(0x1ffffffff) // x0 to x30, sp and pc
enum {
    SP_POSITION = PERF_REG_ARM64_SP,
    RESULT_POSITION = PERF_REG_ARM64_X0,
};
#define LINK_REGISTER (UINT64_C(1) << PERF_REG_ARM64_LR)
#else
#error "recording is written for x86-64 and aarch64"
#endif

enum {
    USER_REGISTER_COUNT = __builtin_popcountll(USER_REGISTERS)
};

static inline uint64_t user_register(struct cursor registers, unsigned position)
{
    cursor_take(&registers, sizeof(uint64_t) * position);
    return cursor_u64(&registers);
}
