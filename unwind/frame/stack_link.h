// SPDX-License-Identifier: LGPL-3.0-or-later
// The way from a frame to its caller's stack, as addresses in the thread's memory. A walk follows
// it in its copies, and a recorder in the thread itself, to learn what to copy.
#pragma once

#include "unwind/frame/frame_state.h"

// As a struct stack_switch, with the registers filled in.
struct stack_link {
    uint64_t start;
    uint64_t depth_slot; // or 0
    int32_t offsets[SWITCH_LOADS_MAX];
    uint8_t load_count, word_size;
};

// False if the rule goes by the stack pointer, or by a register that is not known.
bool stack_link_of(const struct frame_state *frame, const struct rule *rule,
                   struct stack_link *link);

typedef bool word_loader(void *context, uint64_t address, size_t size, uint64_t *word);

// Gives the lowest address that the walk needs on the other stack.
bool stack_link_follow(const struct stack_link *link, word_loader *load, void *context,
                       uint64_t *sp);

// frame_step() for RULE_SWITCH.
enum unspool_stop stack_switch_step(struct frame_state *frame, const struct rule *rule);
