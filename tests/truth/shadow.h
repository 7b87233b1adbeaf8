// SPDX-License-Identifier: GPL-3.0-or-later
// The true call chain of a tracee, kept from what it is seen to do, with no unwind tables.
#pragma once

#include "functions.h"
#include "tracee.h"

// A jump by which an activation left one function for the start of another.
struct tail_call {
    uint64_t jump;    // its last byte
    uint64_t entered; // the function that was left
    uint64_t host;    // the one that holds the jump, which differs in shared code and .cold parts
    bool is_indirect; // this jump or an earlier one of the activation
    bool is_repeated; // an earlier tail call of the activation is the same jump
};

// All that runs between a call and its return. A signal makes two: the restorer's and the
// handler's.
struct activation {
    uint64_t call_site; // for lookup: a return address less one, or an interrupted address
    uint64_t slot;      // of the return address
    uint64_t entered;   // the function that it is in
    size_t first_tail_call;
    bool is_indirect; // the call, or the kernel's, had no fixed target
    bool is_signal;
    bool is_in_transit;  // through stubs and the lazy resolver
    bool jumped_to_stub; // and the last tail call began that
};

struct shadow {
    struct functions *functions;
    VEC(struct activation) activations; // outermost first
    // In the order in which they were made. Of a jump that one activation takes again and again,
    // only the first and the last time are kept.
    VEC(struct tail_call) tail_calls;
};

// Takes note of the step that the tracee has just made.
void shadow_follow(struct shadow *shadow, const struct tracee *tracee);
void shadow_clear(struct shadow *shadow);
