// SPDX-License-Identifier: LGPL-3.0-or-later
// What the code of a kernel with frame pointers says about one link of the kernel's own chain. A
// function that is interrupted without a frame has left its caller's frame pointer in place, so the
// chain goes on with the caller's caller.
#pragma once

#include "unwind/arch/arch.h"

enum kernel_link {
    KERNEL_LINK_SOUND,    // the next address is the caller's
    KERNEL_LINK_SKIPS,    // the caller is missing
    KERNEL_LINK_DOUBTFUL, // the code does not tell
};

// Whether an interrupt or a fault, and not a call, led from `address` to the frame before it in the
// chain. The chain itself does not say.
bool kernel_link_is_interrupted(const struct arch *arch, const struct code *code, uint64_t previous,
                                uint64_t address);

// `next` follows the interrupted address in the chain, or is 0 at the chain's end.
enum kernel_link kernel_link_judge(const struct arch *arch, const struct code *code,
                                   uint64_t interrupted, uint64_t next);

// For a link that skips, these give the lookup address of the caller, or 0.
uint64_t kernel_link_read_register(const struct arch *arch, const struct code *code,
                                   uint64_t interrupted, uint64_t link_register);
// This one needs direct calls, both at `next` and in the caller. It gives the caller's first byte
// if several of its calls could be the one.
uint64_t kernel_link_find_caller(const struct arch *arch, const struct code *code,
                                 uint64_t interrupted, uint64_t next);
