// SPDX-License-Identifier: LGPL-3.0-or-later
// How far a walk came, for a recorder that can read more of the stack than the kernel copies.
#pragma once

#include "unwind/frame/stack_link.h"

struct reach {
    uint64_t stack_start;  // the stack pointer with which the walk came to its last stack
    uint64_t sp;           // of its last frame there
    size_t frames_in_copy; // the others, if any, lie in the sample's pieces
    uint64_t pc;           // of the frame that has the link
    bool has_link;         // where the walk ends with UNSPOOL_STOP_OTHER_STACK
    struct stack_link link;
};

// As unspool_walk(). Frames that lie in the sample's pieces get UNSPOOL_METHOD_PREEMPTED_READ.
enum unspool_stop walk_with_reach(struct unspool_walker *walker, const struct unspool_space *space,
                                  const struct unspool_sample *sample, struct unspool_trace *trace,
                                  struct reach *reach);
