// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/signal_frames.h"

#include "unwind/arch/registers.h"
#include "unwind/cursor.h"

enum {
    X86_64_USER_CS = 0x33,
    X86_USER_CS = 0x23,
    X86_64_UCONTEXT_SIZE = 304,
    X86_64_UCONTEXT_SP = 160,
    SIGNALS = 64,
    AARCH64_FPSIMD_MAGIC = 0x46508001,
    AARCH64_RECORD_SIZE = 16,
    LARGEST_SIGNAL_FRAME = 16384,
};

// The kernel's signal frame, by offsets from the stack pointer. A constant in it marks it as one.
static const struct frame_layout {
    enum unspool_arch arch;
    uint16_t ip, link_register, mark;
    uint32_t mark_value;
} layouts[] = {
    {UNSPOOL_ARCH_AARCH64, 568, 552, 592, AARCH64_FPSIMD_MAGIC},
    // On x86, each is listed with the handler's return address, and once that has been popped.
    {UNSPOOL_ARCH_X86_64, 176, 0, 192, X86_64_USER_CS},
    {UNSPOOL_ARCH_X86_64, 168, 0, 184, X86_64_USER_CS},
    {UNSPOOL_ARCH_X86, 220, 0, 224, X86_USER_CS},
    {UNSPOOL_ARCH_X86, 216, 0, 220, X86_USER_CS},
    {UNSPOOL_ARCH_X86, 64, 0, 68, X86_USER_CS}, // without SA_SIGINFO
    {UNSPOOL_ARCH_X86, 56, 0, 60, X86_USER_CS},
};

static uint64_t stack_at(const struct unspool_sample *sample, size_t offset, bool is_32_bit)
{
    struct cursor stack = cursor_over(sample->stack, sample->stack_size);
    cursor_take(&stack, offset);
    return is_32_bit ? cursor_u32(&stack) : cursor_u64(&stack);
}

// The handler's arguments are the signal, its description and the interrupted registers.
static bool has_handlers_arguments(const struct unspool_sample *sample)
{
    const uint64_t *registers = sample->registers;
    uint64_t context = registers[X86_64_DX], height = context - registers[X86_64_SP];
    if (registers[X86_64_SI] - context != X86_64_UCONTEXT_SIZE)
        return false;
    if (-height - 1 < LARGEST_SIGNAL_FRAME)
        return true;
    // An alternate stack can lie anywhere, even within the frame of a caller.
    if (height < sample->stack_size)
        return stack_at(sample, height + X86_64_UCONTEXT_SP, false) == registers[X86_64_SP];
    return registers[X86_64_DI] - 1 < SIGNALS && context >= LARGEST_SIGNAL_FRAME &&
           context % 16 == 0;
}

// Whether other registers point at a new signal frame, while the stack pointer is still the old.
static bool frame_lies_ahead(const struct unspool_sample *sample)
{
    const uint64_t *registers = sample->registers;
    if (sample->arch == UNSPOOL_ARCH_AARCH64)
        return registers[AARCH64_FP] == registers[AARCH64_SP] - AARCH64_RECORD_SIZE;
    return sample->arch == UNSPOOL_ARCH_X86_64 && has_handlers_arguments(sample);
}

bool registers_are_half_replaced(const struct unspool_sample *sample,
                                 const struct unspool_trace *trace)
{
    // A walk moves the sampled address only to bring it back into the code that calls sigreturn.
    bool is_in_sigreturn = trace->count && trace->addresses[0] == sample->ip - 1;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        const struct frame_layout *frame = &layouts[i];
        if (frame->arch != sample->arch || stack_at(sample, frame->mark, true) != frame->mark_value)
            continue;
        // The stack pointer is the handler's, so nothing else may be the interrupted code's.
        if (stack_at(sample, frame->ip, sample->arch == UNSPOOL_ARCH_X86) == sample->ip)
            return true;
        return !is_in_sigreturn && frame->link_register &&
               stack_at(sample, frame->link_register, false) == sample->registers[AARCH64_LR];
    }
    return is_in_sigreturn ? trace->count > 1 : frame_lies_ahead(sample);
}
