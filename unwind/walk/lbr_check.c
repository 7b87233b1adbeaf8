// SPDX-License-Identifier: LGPL-3.0-or-later
#include "lbr_check.h"

#include "calls.h"

// Where the instruction cannot be read, its first byte serves as the lookup address.
static struct pc return_address_of(const struct cache *cache, const struct lbr_call *call)
{
    uint64_t address;
    struct unspool_module *module = cache_locate(cache, (struct pc){call->from, true}, &address);
    struct flow flow;
    bool is_read = module &&
                   arch_decode_flow(module->arch, module_code(module, address), address, &flow) &&
                   flow.is_call;
    return (struct pc){call->from + (is_read ? flow.next - address : 1), false};
}

static bool leads_to(const struct cache *cache, const struct lbr_call *call, struct pc callee)
{
    struct pc caller = return_address_of(cache, call);
    struct site_facts facts = cache_lookup(cache, caller)->facts;
    if (facts.verdict == VERDICT_UNMAPPED)
        return true;
    return is_indirect_call(facts) || facts.entered == ID_ANY
               ? cache_entry_may_lead_to(cache, call->to, callee)
               : cache_may_lead_to(cache, callee, caller);
}

// Whether the innermost call was made by the sampled activation, after the event.
static bool has_later_call(const struct cache *cache, const struct lbr_stack *stack)
{
    return stack->is_precise && stack->count &&
           (stack->calls->from == stack->ip ||
            (!leads_to(cache, stack->calls, (struct pc){stack->ip, true}) &&
             cache_function_at(cache, stack->calls->from) == cache_function_at(cache, stack->ip)));
}

static enum unspool_stop check(const struct cache *cache, const struct lbr_stack *stack,
                               struct trace *trace)
{
    struct pc pc = {stack->ip, true};
    for (size_t next = has_later_call(cache, stack);; next++) {
        if (trace->count == trace->capacity)
            return UNSPOOL_STOP_TOO_DEEP;
        trace_set(trace, trace->count++, pc_lookup_address(pc),
                  pc.is_interrupted ? UNSPOOL_METHOD_SAMPLED : UNSPOOL_METHOD_LBR, 0);
        const struct rule *rule = &cache_rule(cache, cache_lookup(cache, pc))->rule;
        if (rule_is_root(rule))
            return UNSPOOL_STOP_ROOT;
        // Without its file, the last function may well be the root.
        if (next == stack->count)
            return rule->kind == RULE_STOP && rule->stop != UNSPOOL_STOP_BAD_ADDRESS
                       ? rule->stop
                       : UNSPOOL_STOP_LBR_ENDED;
        if (!leads_to(cache, &stack->calls[next], pc))
            return stack->is_precise && pc.is_interrupted ? UNSPOOL_STOP_STACK_MOVED
                                                          : UNSPOOL_STOP_LBR_OUT_OF_STEP;
        pc = return_address_of(cache, &stack->calls[next]);
    }
}

enum unspool_stop lbr_check(struct unspool_walker *walker, const struct unspool_space *space,
                            const struct lbr_stack *stack, struct unspool_trace *trace)
{
    const struct cache cache = cache_for(walker, space, NULL);
    struct trace checked = {trace->addresses, trace->methods, .capacity = trace->capacity};
    enum unspool_stop stop = check(&cache, stack, &checked);
    cache_insert_tail_calls(&cache, &checked);
    trace->count = checked.count;
    return stop;
}
