// SPDX-License-Identifier: LGPL-3.0-or-later
// What is known of the thread at one frame: some registers, and the copies of its memory.
#pragma once

#include "unwind/arch/arch.h"
#include "unwind/frame/memory.h"

struct frame_state {
    const struct arch *arch;
    struct pc pc;
    uint8_t method;             // how this frame was found
    bool has_skipped_registers; // the fast path did not track them all, so a slower walk may know
                                // more
    bool has_left_stack;        // a signal or an interrupt led to a stack of which there is no copy
    bool has_inferred_step;     // which may have taken a register for preserved that was not
    uint8_t register_loss;      // why the walk ends if a rule needs an unknown register
    enum unspool_frame_layout generated_frames;
    const struct unspool_sample *sample; // for its generated code
    uint32_t known;                      // a bit for each register
    struct sample_memory memory;
    uint64_t registers[UNSPOOL_REGISTER_COUNT];
};

static inline bool layout_saves_fp(enum unspool_frame_layout layout)
{
    return layout == UNSPOOL_LAYOUT_SAVES_FRAME_POINTER ||
           layout == UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER;
}

static inline bool frame_knows(const struct frame_state *frame, uint64_t number)
{
    return number < UNSPOOL_REGISTER_COUNT && frame->known >> number & 1;
}

static inline enum unspool_stop frame_register(const struct frame_state *frame, uint64_t number,
                                               uint64_t *value)
{
    if (number == frame->arch->ip)
        *value = frame->pc.value;
    else if (frame_knows(frame, number))
        *value = frame->registers[number];
    else
        return UNSPOOL_STOP_NO_REGISTERS;
    return STOP_NONE;
}

static inline enum unspool_stop frame_read_word(const struct frame_state *frame, uint64_t address,
                                                uint64_t *value)
{
    return memory_read(&frame->memory, address & frame->arch->word_mask, frame->arch->word_size,
                       value);
}
