// SPDX-License-Identifier: GPL-3.0-or-later
// A 128-bit hash of a chain and the space that it lies in. It is a sum with a term for each frame,
// so that taking away the innermost terms leaves the fingerprint of the callers.
#pragma once

#include "stacks/chain.h"

typedef __uint128_t fingerprint;

static inline fingerprint fingerprint_pair(uint64_t value, uint64_t tag)
{
    uint64_t mixed = hash_pair(value, tag * UINT64_C(0x5851f42d4c957f2d));
    return (fingerprint)hash_pair(mixed, value) << 64 | hash_pair(tag, mixed);
}

static inline fingerprint fingerprint_of_frame(const struct chain *chain, uint32_t index)
{
    uint64_t depth = chain->count - index;
    return fingerprint_pair(chain->addresses[index], depth << 16 | chain->methods[index] << 1 |
                                                         (index < chain->kernel_count));
}

static inline fingerprint fingerprint_of_chain(const struct chain *chain, const void *space)
{
    fingerprint sum =
        fingerprint_pair((uintptr_t)space, chain->user_stop << 8 | chain->kernel_stop);
    for (uint32_t i = 0; i < chain->count; i++)
        sum += fingerprint_of_frame(chain, i);
    return sum;
}
