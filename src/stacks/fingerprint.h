// SPDX-License-Identifier: GPL-3.0-or-later
// A 128-bit hash of a chain and the code that it lies in. It is a sum with a term for each frame,
// so that taking away the innermost terms leaves the fingerprint of the callers.
#pragma once

#include "process/machine.h"
#include "stacks/chain.h"

typedef __uint128_t fingerprint;

// The value is in both factors, or differences at several depths could cancel.
static inline fingerprint fingerprint_pair(uint64_t value, uint64_t tag)
{
    uint64_t turned = value << 32 | value >> 32;
    return (fingerprint)(value ^ UINT64_C(0x9e3779b97f4a7c15)) *
           (turned ^ (tag + 1) * UINT64_C(0xd6e8feb86659fd93));
}

static inline fingerprint fingerprint_of_frame(const struct chain *chain, uint32_t index)
{
    uint64_t depth = chain->count - index;
    return fingerprint_pair(chain->addresses[index], depth << 16 | chain->methods[index] << 1 |
                                                         (index < chain->kernel_count));
}

// It goes with the outermost kernel frame, so that a change in the kernel leaves the user's alone.
static inline fingerprint fingerprint_of_kernel(const struct task *task)
{
    return fingerprint_pair((uintptr_t)task->kernel, UINT32_MAX);
}

// What one frame adds.
static inline fingerprint fingerprint_step(const struct chain *chain, const struct task *task,
                                           uint32_t index)
{
    fingerprint term = fingerprint_of_frame(chain, index);
    return index + 1 == chain->kernel_count ? term + fingerprint_of_kernel(task) : term;
}

static inline fingerprint fingerprint_of_chain(const struct chain *chain, const struct task *task)
{
    fingerprint sum =
        fingerprint_pair((uintptr_t)task->space, chain->user_stop << 8 | chain->kernel_stop);
    for (uint32_t i = 0; i < chain->count; i++)
        sum += fingerprint_of_frame(chain, i);
    return chain->kernel_count ? sum + fingerprint_of_kernel(task) : sum;
}
