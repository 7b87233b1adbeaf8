// SPDX-License-Identifier: LGPL-3.0-or-later
#include "inferred.h"

#include "checked_step.h"
#include "generated_step.h"
#include "unwind/frame/step.h"
#include "unwind/module/module.h"

static enum unspool_stop step_without_rule(const struct cache *cache, struct frame_state *frame)
{
    enum frame_side side = SIDE_WITHIN;
    uint64_t address;
    struct unspool_module *module =
        frame->pc.is_interrupted ? cache_locate(cache, frame->pc, &address) : NULL;
    enum unspool_stop stop;
    if (module && step_at_edge(cache, frame, module_code(module, address), address, &side, &stop))
        return stop;
    return follow_frame_pointer(cache, frame, true, side);
}

// A jump can also be a return, or lead to the handler of an exception in a caller. To step from
// there would leave that caller out.
static bool leaves_for_caller(const struct cache *cache, struct pc target)
{
    if (cache_is_return_address(cache, (struct pc){target.value, false}))
        return true;
    const struct rule *rule = &cache_rule(cache, cache_lookup(cache, target))->rule;
    return !rule_is_inferred(rule) &&
           (rule->cfa.base != cache->arch->sp || rule->cfa.offset > cache->arch->word_size);
}

// Goes on to where the function will jump, and takes the step from there.
static enum unspool_stop step_after_jumps(const struct cache *cache, struct frame_state *frame,
                                          const struct cached_rule *cached)
{
    const unsigned most_jumps = 4;
    for (unsigned jumps = 0; jumps < most_jumps && rule_is_jump(&cached->rule); jumps++) {
        enum unspool_stop stop = frame_step(frame, &cached->rule, cached->changed_registers);
        if (stop == UNSPOOL_STOP_NO_REGISTERS && frame->has_skipped_registers)
            return stop;
        if (stop != STOP_NONE || leaves_for_caller(cache, frame->pc))
            return UNSPOOL_STOP_NO_INFO;
        cached = cache_rule(cache, cache_lookup(cache, frame->pc));
    }
    if (cached->rule.kind != RULE_CALL || rule_is_root(&cached->rule))
        return UNSPOOL_STOP_NO_INFO;
    enum unspool_stop stop = step_and_check(cache, frame, &cached->rule, cached->changed_registers);
    frame->method = UNSPOOL_METHOD_ANALYSIS;
    return stop;
}

enum unspool_stop inferred_step(const struct cache *cache, struct frame_state *frame,
                                const struct cache_entry *entry)
{
    const struct cached_rule *cached = cache_rule(cache, entry);
    if (!entry->facts.has_module && cached->rule.kind == RULE_UNKNOWN)
        return generated_step(cache, frame);
    if (cached->rule.kind != RULE_UNKNOWN || rule_is_jump(&cached->rule)) {
        struct frame_state callee = *frame;
        enum unspool_stop stop =
            rule_is_jump(&cached->rule)
                ? step_after_jumps(cache, frame, cached)
                : step_and_check(cache, frame, &cached->rule, cached->changed_registers);
        if (stop != UNSPOOL_STOP_NO_INFO)
            return stop;
        *frame = callee;
    }
    return step_without_rule(cache, frame);
}
