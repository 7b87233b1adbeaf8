// SPDX-License-Identifier: LGPL-3.0-or-later
// What a call does, as far as the code of its callee shows.
#pragma once

#include "decoder.h"

struct callee {
    // It returns, and all that it calls are of its own kind. Compilers call such functions without
    // aligning the stack, and hand-written code keeps values in any register that they leave alone.
    bool is_self_contained;
    uint16_t kept; // a bit for each register
    uint16_t argument_bytes;
};

// `depth` is how many callees are being read already.
struct callee callee_at(const struct code *code, uint64_t address, unsigned depth);
