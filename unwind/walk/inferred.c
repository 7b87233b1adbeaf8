// SPDX-License-Identifier: LGPL-3.0-or-later
#include "inferred.h"

#include "checked_step.h"
#include "generated_step.h"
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

enum unspool_stop inferred_step(const struct cache *cache, struct frame_state *frame,
                                const struct cache_entry *entry)
{
    const struct cached_rule *cached = cache_rule(cache, entry);
    if (!entry->facts.has_module && cached->rule.kind == RULE_UNKNOWN)
        return generated_step(cache, frame);
    if (cached->rule.kind != RULE_UNKNOWN) {
        struct frame_state callee = *frame;
        enum unspool_stop stop =
            step_and_check(cache, frame, &cached->rule, cached->changed_registers);
        if (stop != UNSPOOL_STOP_NO_INFO)
            return stop;
        *frame = callee;
    }
    return step_without_rule(cache, frame);
}
