// SPDX-License-Identifier: GPL-3.0-or-later
// What to read of one thread, going by how its earlier walks ended.
#pragma once

#include "capture/live/stack/thread_memory.h"
#include "perfdata/sample.h"
#include "unwind/walk/reach.h"

enum {
    READ_BYTES_MAX = 8 << 20,           // for one sample
    READ_HOLD_NANOSECONDS = 1000000000, // reads go on for this long after the last one was needed
    ROUTES_MAX = 8,
};

// A way to another stack.
struct route {
    uint64_t sp;          // of the frame that changes stacks; 0 for no route
    uint64_t pc, pc_slot; // its return address, and where that was on the stack, or 0
    struct stack_link link;
    int start_position; // of the sample's register that holds the link's start, or -1
};

// Zero reads only stacks whose top is known from their mapping.
struct read_plan {
    uint64_t deep_until;                 // other stacks are deep, until this time
    uint64_t depth, depth_time;          // how much to read of those, and since when
    uint64_t root;                       // the outermost frame of one of them, or 0
    uint64_t useful_depth, useful_until; // more would not fit into a chain, until this time
    struct route routes[ROUTES_MAX];
    size_t route_count; // so far
};

// False unless the kernel's copy has that word. `sp` is the sample's.
static inline bool sampled_word(const struct sample *sample, uint64_t sp, uint64_t address,
                                size_t size, uint64_t *word)
{
    struct cursor bytes = cursor_slice(sample->stack, address - sp, size);
    *word = 0;
    cursor_copy(&bytes, word, size);
    return !bytes.failed;
}

// Takes a walk that was cut, or that went beyond the kernel's copy. `sp` is the sample's.
void read_plan_learn(struct read_plan *plan, const struct sample *sample, uint64_t sp,
                     enum unspool_stop stop, const struct reach *reach);
// Where to stop reading a stack from `sp` on, within `area`. It may be `sp`.
uint64_t read_plan_end(const struct read_plan *plan, struct area area, uint64_t sp, uint64_t time,
                       bool is_sampled_stack);
