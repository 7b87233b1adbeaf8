// SPDX-License-Identifier: LGPL-3.0-or-later
#include "table_step.h"

#include "calls.h"
#include "unwind/frame/stack_link.h"
#include "unwind/frame/step.h"
#include "unwind/quirks/quirks.h"

static bool is_possible_call(const void *cache, uint64_t callee, struct pc caller)
{
    return cache_is_possible_call(cache, callee, caller);
}

static bool is_cfi_call(const struct rule *rule)
{
    return rule->kind == RULE_CALL && rule->method == UNSPOOL_METHOD_CFI;
}

enum unspool_stop table_step(const struct cache *cache, struct frame_state *frame,
                             const struct cached_rule *cached)
{
    const struct rule *rule = &cached->rule;
    if (rule->kind == RULE_SWITCH)
        return stack_switch_step(frame, rule);
    if (!is_cfi_call(rule) && rule->kind != RULE_UNSAFE)
        return frame_step(frame, rule, cached->changed_registers);
    const struct frame_state callee = *frame;
    enum unspool_stop stop =
        is_cfi_call(rule) ? frame_step(frame, rule, cached->changed_registers) : rule->stop;
    if (stop == STOP_NONE || !quirks_can_rescue(stop))
        return stop;
    const struct dead_end end = {&callee, *rule, stop, is_possible_call, cache};
    return quirks_rescue(&end, frame) ? STOP_NONE : stop;
}

static bool step_by_analysis(const struct cache *cache, struct frame_state *frame)
{
    const struct cached_rule *cached = cache_analyse(cache, frame->pc);
    return cached->rule.kind == RULE_CALL && !rule_is_root(&cached->rule) &&
           frame_step(frame, &cached->rule, cached->changed_registers) == STOP_NONE &&
           cache_is_return_address(cache, frame->pc);
}

enum unspool_stop table_step_with_care(const struct cache *cache, struct frame_state *frame,
                                       const struct cached_rule *cached)
{
    if (!is_cfi_call(&cached->rule))
        return table_step(cache, frame, cached);
    const struct pc callee = frame->pc;
    const unsigned sp = frame->arch->sp;
    struct frame_state analysed = *frame;
    enum unspool_stop stop = table_step(cache, frame, cached);
    if (stop != STOP_NONE && stop != UNSPOOL_STOP_BAD_ADDRESS)
        return stop;
    if (step_by_analysis(cache, &analysed)) {
        // Then the function will return there, however it was reached: code can be patched.
        if (stop == STOP_NONE && analysed.pc.value == frame->pc.value &&
            analysed.registers[sp] == frame->registers[sp])
            return STOP_NONE;
        if (cache_may_lead_to(cache, callee, analysed.pc)) {
            *frame = analysed;
            return STOP_NONE;
        }
    }
    if (stop == STOP_NONE && !cache_may_lead_to(cache, callee, frame->pc))
        return UNSPOOL_STOP_BAD_ADDRESS;
    return stop;
}
