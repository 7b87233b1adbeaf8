// SPDX-License-Identifier: LGPL-3.0-or-later
// A processor's last branch records (LBR) can keep the calls that have not returned yet. They hold
// only so many, and know nothing of signals, exceptions and long jumps, so they are held against
// the code.
#pragma once

#include "unwind/unspool.h"

struct lbr_call {
    uint64_t from, to; // the call instruction, and where it led
};

struct lbr_stack {
    uint64_t ip;
    bool is_precise;              // so the records may be from a moment after `ip`
    const struct lbr_call *calls; // innermost first
    size_t count;
};

// Makes the chain, with its tail calls. Calls in code that cannot be read are taken on trust.
enum unspool_stop lbr_check(struct unspool_walker *walker, const struct unspool_space *space,
                            const struct lbr_stack *stack, struct unspool_trace *trace);
