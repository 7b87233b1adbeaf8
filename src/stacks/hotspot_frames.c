// SPDX-License-Identifier: GPL-3.0-or-later
// Without the option, only the interpreter and some stubs make frame records. Of those stubs, only
// the entry of a virtual thread lies between two generated frames, and a stack has one at most. So
// two such records that are not the interpreter's are those of compiled methods.
#include "stacks/hotspot_frames.h"

#include "process/jit_runtime.h"
#include "unwind/arch/registers.h"
#include "unwind/cursor.h"

enum {
    ENOUGH_RECORDS = 2,
    LARGEST_LOCALS = 8 << 16, // in bytes
};

bool hotspot_shows_frame_pointers(const struct space *space, const struct unspool_sample *state)
{
    bool is_arm = state->arch == UNSPOOL_ARCH_AARCH64;
    if (!is_arm && state->arch != UNSPOOL_ARCH_X86_64)
        return false;
    uint64_t sp = state->registers[is_arm ? AARCH64_SP : X86_64_SP];
    uint64_t fp = state->registers[is_arm ? AARCH64_FP : X86_64_BP];
    unsigned generated_in_a_row = find_generated(space, state->ip) != NULL, records = 0;
    while (fp >= sp && records < ENOUGH_RECORDS) {
        // The first record may be at the stack pointer, with no word beneath it in the copy.
        struct cursor stack = cursor_over(state->stack, state->stack_size);
        cursor_take(&stack, fp == sp ? 0 : fp - sp - 8);
        uint64_t beneath = fp == sp ? 0 : cursor_u64(&stack);
        uint64_t next = cursor_u64(&stack), return_address = cursor_u64(&stack);
        if (stack.failed || next <= fp)
            break;
        // The interpreter keeps its caller's stack pointer there.
        bool is_interpreted = beneath - fp < LARGEST_LOCALS;
        generated_in_a_row =
            find_generated(space, without_signature(return_address)) ? generated_in_a_row + 1 : 0;
        records += generated_in_a_row >= 3 && !is_interpreted;
        fp = next;
    }
    return records == ENOUGH_RECORDS;
}
