// SPDX-License-Identifier: LGPL-3.0-or-later
#include "precise.h"

#include "unwind/analysis/analysis.h"
#include "unwind/module/module.h"

enum {
    MAX_SKID = 128, // instructions
    LONGEST_CALL = 7,
};

// Whether the event can have happened in the activation that is now at `pc`.
static bool happened_in(const struct cache *cache, uint64_t event_ip, struct pc pc)
{
    uint64_t from, to;
    struct unspool_module *module = cache_locate(cache, (struct pc){event_ip, true}, &from);
    if (!module || cache_locate(cache, pc, &to) != module)
        return false;
    const struct analysis *analysis = module_analysis(module);
    if (!analysis)
        return false;
    if (pc.is_interrupted)
        return analysis_runs_to(analysis, from, to, MAX_SKID);
    for (unsigned length = 2; length <= LONGEST_CALL; length++)
        if (analysis_runs_to(analysis, from, to - length, MAX_SKID))
            return true;
    return false;
}

enum unspool_stop precise_rewind(const struct cache *cache, uint64_t event_ip,
                                 struct unspool_trace *trace, enum unspool_stop stop)
{
    bool has_stayed = happened_in(cache, event_ip, (struct pc){trace->addresses[0], true});
    bool has_called = trace->count > 1 &&
                      happened_in(cache, event_ip, (struct pc){trace->addresses[1] + 1, false});
    trace->addresses[0] = event_ip;
    if (has_stayed == has_called) { // neither, or a recursion that allows both
        trace->count = 1;
        return UNSPOOL_STOP_STACK_MOVED;
    }
    if (has_called) {
        trace->count--;
        memmove(trace->addresses + 1, trace->addresses + 2,
                (trace->count - 1) * sizeof *trace->addresses);
        memmove(trace->methods + 1, trace->methods + 2, trace->count - 1);
    }
    return stop;
}
