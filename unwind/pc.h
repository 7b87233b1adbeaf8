// SPDX-License-Identifier: LGPL-3.0-or-later
// Where a frame is in its code.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A return address lies after its call, perhaps in another function already; an interrupted address
// is that of the next instruction to run.
struct pc {
    uint64_t value;
    bool is_interrupted;
};

static inline uint64_t pc_lookup_address(struct pc pc)
{
    return pc.value - !pc.is_interrupted;
}
