// SPDX-License-Identifier: LGPL-3.0-or-later
// A quirk is what we know of one library or runtime whose tables cannot be followed.
//
// To add one, write a file in this folder that defines a `struct quirk`. Declare it below, and list
// it in quirks.c and unwind/local.am. What it needs to know of instructions goes into the table of
// each architecture, as a signature or an operation.
#pragma once

#include "unwind/frame/frame_state.h"
#include "unwind/module/module.h"

// An address in a file's code, whose rule is being worked out.
struct quirk_site {
    struct unspool_module *module;
    const struct code *code;
    struct pc pc; // a link-time address
    struct signature_match match;
};

// A frame at which a walk is about to end.
struct dead_end {
    const struct frame_state *frame;
    struct rule rule; // the one that could not be followed
    enum unspool_stop stop;
    // Whether `caller` is a return address whose call can have led to the address `callee`.
    bool (*is_possible_call)(const void *context, uint64_t callee, struct pc caller);
    const void *context;
};

// Either function may be NULL.
struct quirk {
    // Corrects the rule that tables or analysis gave. The result is cached by file and address.
    void (*mend)(const struct quirk_site *site, struct rule *rule);
    // Looks for the caller in the sample itself, each time that a call's CFI fails for the reason
    // in `rescues`, or that `mend` made it RULE_UNSAFE with that reason. `caller` starts as a copy
    // of the frame, and counts only if the result is true.
    bool (*rescue)(const struct dead_end *end, struct frame_state *caller);
    enum unspool_stop rescues;
};

extern const struct quirk quirk_libc, quirk_libgcc, quirk_openssl, quirk_retpoline;

static inline bool dead_end_can_be_called_by(const struct dead_end *end, struct pc caller)
{
    return end->is_possible_call(end->context, pc_lookup_address(end->frame->pc), caller);
}
