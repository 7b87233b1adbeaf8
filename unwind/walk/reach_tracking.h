// SPDX-License-Identifier: LGPL-3.0-or-later
// Fills in a struct reach as a walk goes.
#pragma once

#include "unwind/walk/reach.h"
#include "unwind/walk/trace.h"

static inline void reach_start(struct reach *reach, const struct frame_state *frame)
{
    uint64_t sp = frame->registers[frame->arch->sp];
    *reach = (struct reach){.stack_start = sp, .sp = sp, .frames_in_copy = SIZE_MAX};
}

static inline void reach_before_step(struct reach *reach, const struct frame_state *frame,
                                     const struct rule *rule)
{
    reach->sp = frame->registers[frame->arch->sp];
    reach->pc = frame->pc.value;
    reach->has_link = stack_link_of(frame, rule, &reach->link);
}

// `piece` is the frame's `first_ahead` from before the step. Only general steps change pieces.
static inline void reach_after_step(struct reach *reach, const struct frame_state *frame,
                                    bool was_call, size_t piece, size_t frame_count)
{
    if (frame->memory.first_ahead == piece)
        return;
    if (!piece)
        reach->frames_in_copy = frame_count;
    uint64_t sp = frame->registers[frame->arch->sp];
    if (!was_call || sp - reach->sp > LARGEST_FRAME)
        reach->stack_start = sp;
    reach->sp = sp;
}

static inline void reach_finish(struct reach *reach, const struct frame_state *frame,
                                struct trace *trace)
{
    if (!frame->has_left_stack)
        reach->sp = frame->registers[frame->arch->sp];
    for (size_t i = reach->frames_in_copy; i < trace->count; i++)
        if (trace->methods[i] != UNSPOOL_METHOD_TAIL_CALL)
            trace->methods[i] = UNSPOOL_METHOD_PREEMPTED_READ;
}
