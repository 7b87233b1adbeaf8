// SPDX-License-Identifier: LGPL-3.0-or-later
#include "precise.h"

#include "calls.h"
#include "unwind/lookup/skid.h"

enum {
    MAX_SKID = 64, // instructions
    CHECKED_CALLS = 3,
};

// Whether the event can have happened in the activation that is now at `pc`.
static bool happened_in(const struct cache *cache, uint64_t event_ip, struct pc pc)
{
    uint64_t from, to;
    struct unspool_module *module = cache_locate(cache, (struct pc){event_ip, true}, &from);
    return module && cache_locate(cache, pc, &to) == module &&
           module_skids_to(module, from, (struct pc){to, pc.is_interrupted}, MAX_SKID);
}

// The sample says how far the program got. Either it is still in the event's function, or that has
// made a call since. After a return, the event's frame is gone.
static bool rewind_chain(const struct cache *cache, uint64_t event_ip, struct trace *trace)
{
    bool has_stayed = happened_in(cache, event_ip, (struct pc){trace->addresses[0], true});
    bool has_called = trace->count > 1 &&
                      happened_in(cache, event_ip, (struct pc){trace->addresses[1] + 1, false});
    if (has_called) {
        trace->count--;
        memmove(trace->addresses + 1, trace->addresses + 2,
                (trace->count - 1) * sizeof *trace->addresses);
        memmove(trace->methods + 1, trace->methods + 2, trace->count - 1);
        if (trace->stack_pointers)
            memmove(trace->stack_pointers, trace->stack_pointers + 1,
                    trace->count * sizeof *trace->stack_pointers);
    }
    return has_stayed != has_called;
}

// The kernel has put the event's address among the later registers, as it does for PEBS and IBS. If
// the stack has moved, the walk has read the wrong words, and they seldom make a possible chain.
static bool is_possible_chain(const struct cache *cache, const struct trace *trace,
                              enum unspool_stop stop)
{
    for (size_t i = 1; i < trace->count && i <= CHECKED_CALLS; i++) {
        struct pc caller = {.value = trace->addresses[i] + 1};
        if (!cache_is_possible_call(cache, trace->addresses[i - 1], caller))
            return false;
        if (cache_rule(cache, cache_lookup(cache, caller))->rule.kind == RULE_SIGNAL)
            return true;
    }
    return stop != UNSPOOL_STOP_BAD_ADDRESS;
}

enum unspool_stop precise_correct(const struct cache *cache, uint64_t event_ip, struct trace *trace,
                                  enum unspool_stop stop)
{
    bool is_sound = event_ip == trace->addresses[0] ? is_possible_chain(cache, trace, stop)
                                                    : rewind_chain(cache, event_ip, trace);
    trace->addresses[0] = event_ip;
    if (is_sound)
        return stop;
    trace->count = 1;
    if (trace->stack_pointers)
        trace->stack_pointers[0] = 0;
    return UNSPOOL_STOP_STACK_MOVED;
}
