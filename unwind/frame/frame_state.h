// SPDX-License-Identifier: LGPL-3.0-or-later
// What is known of the thread at one frame: some registers, and the copies of its stack.
#pragma once

#include "unwind/arch/arch.h"
#include "unwind/region.h"

// In place of a stop reason: all is well so far.
#define STOP_NONE UNSPOOL_STOP_COUNT

struct frame_state {
    const struct arch *arch;
    struct pc pc;
    uint8_t method;             // how this frame was found
    bool has_skipped_registers; // the fast path did not track them all, so a slower walk may know
                                // more
    bool has_left_stack;        // a signal or an interrupt led to a stack of which there is no copy
    uint8_t register_loss;      // why the walk ends if a rule needs an unknown register
    bool stack_hit_limit, generated_code_omits_fp, generated_code_is_trampolines;
    uint32_t known; // a bit for each register
    struct region stack, other_stack;
    struct region generated_code; // at the sampled address, if the sample has any
    uint64_t registers[UNSPOOL_REGISTER_COUNT];
};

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

// Why the bytes at `address` are not in the copy.
static inline enum unspool_stop frame_explain_absence(const struct frame_state *frame,
                                                      uint64_t address)
{
    const uint64_t largest_frame = 8 << 20; // the usual limit of a whole stack
    const uint64_t red_zone = 128;
    if (frame->stack.address - address - 1 < red_zone)
        return UNSPOOL_STOP_RED_ZONE;
    if (address - frame->stack.address > frame->stack.size + largest_frame)
        return UNSPOOL_STOP_OTHER_STACK;
    return frame->stack_hit_limit ? UNSPOOL_STOP_COPY_TOO_SHORT : UNSPOOL_STOP_PAGE_NOT_RESIDENT;
}

// Reads `size` bytes, at most 8.
static inline enum unspool_stop frame_read(const struct frame_state *frame, uint64_t address,
                                           size_t size, uint64_t *value)
{
    bool is_near = region_contains(&frame->stack, address);
    struct cursor cursor = region_cursor(is_near ? &frame->stack : &frame->other_stack, address);
    *value = 0;
    if (size == sizeof *value)
        *value = cursor_u64(&cursor);
    else
        cursor_copy(&cursor, value, size);
    return cursor.failed ? frame_explain_absence(frame, address) : STOP_NONE;
}

static inline enum unspool_stop frame_read_word(const struct frame_state *frame, uint64_t address,
                                                uint64_t *value)
{
    return frame_read(frame, address & frame->arch->word_mask, frame->arch->word_size, value);
}
