// SPDX-License-Identifier: LGPL-3.0-or-later
#include "checked_step.h"

#include "hidden_frames.h"
#include "unwind/frame/step.h"

enum unspool_stop step_and_check(const struct cache *cache, struct frame_state *frame,
                                 const struct rule *rule, uint32_t changed)
{
    enum unspool_stop stop = frame_step(frame, rule, changed);
    switch (stop) {
    case STOP_NONE:
        if (frame->pc.is_interrupted || cache_is_return_address(cache, frame->pc))
            return STOP_NONE;
        return UNSPOOL_STOP_NO_INFO;
    case UNSPOOL_STOP_NO_REGISTERS:
        return frame->has_skipped_registers ? stop : UNSPOOL_STOP_NO_INFO;
    case UNSPOOL_STOP_OTHER_STACK:
    case UNSPOOL_STOP_RED_ZONE:
    case UNSPOOL_STOP_BAD_ADDRESS:
        return UNSPOOL_STOP_NO_INFO;
    default:
        return stop;
    }
}

static bool is_on_later_stack(const struct sample_memory *memory, uint64_t address)
{
    return !region_contains(&memory->stack, address) &&
           memory_find(memory, UNSPOOL_PIECE_STACK, address).size;
}

enum unspool_stop follow_frame_pointer(const struct cache *cache, struct frame_state *frame,
                                       bool has_module, enum frame_side side)
{
    const struct arch *arch = frame->arch;
    uint64_t sp = frame->registers[arch->sp], fp = frame->registers[arch->fp];
    if (!arch->frame_record)
        return UNSPOOL_STOP_NO_INFO;
    if (frame_knows(frame, arch->fp)) {
        bool is_above = fp >= sp || is_on_later_stack(&frame->memory, fp);
        if (!is_above || fp & (arch->word_size - 1) ||
            frame_may_hide_callers(cache, frame, has_module, side))
            return UNSPOOL_STOP_NO_INFO;
    }
    enum unspool_stop stop = step_and_check(cache, frame, arch->frame_record, 1U << arch->fp);
    // Nothing says where the other registers were saved, nor always where the frame ends.
    frame->known &= 1U << arch->fp | (uint32_t)arch->frame_record_gives_sp << arch->sp;
    return stop;
}

enum unspool_stop step_once(const struct cache *cache, struct frame_state *frame,
                            const struct rule *rule)
{
    return step_and_check(cache, frame, rule, rule_changed_registers(rule));
}

bool step_at_edge(const struct cache *cache, struct frame_state *frame, const struct code *code,
                  uint64_t address, enum frame_side *side, enum unspool_stop *stop)
{
    const struct arch *arch = frame->arch;
    bool fp_is_sp =
        frame_knows(frame, arch->fp) && frame->registers[arch->fp] == frame->registers[arch->sp];
    struct rule rule;
    *side = arch_analyse_edge(arch, code, address, fp_is_sp, &rule);
    bool has_rule = *side == SIDE_OUTSIDE ||
                    (*side == SIDE_LEAVING && layout_is_known(frame->generated_frames));
    if (*side == SIDE_OUTSIDE || *side == SIDE_LEAVING)
        *side = SIDE_UNKNOWN;
    if (!has_rule)
        return false;
    struct frame_state caller = *frame;
    *stop = step_once(cache, &caller, &rule);
    if (*stop == UNSPOOL_STOP_NO_INFO)
        return false;
    if (rule.return_address.base != BASE_CFA)
        caller.known &= ~(1U << arch->sp);
    *frame = caller;
    return true;
}
