// SPDX-License-Identifier: LGPL-3.0-or-later
// The address after a frame is its caller's only if that frame had pointed the register at a record
// of its own.
#include "chain_check.h"

#include "arguments.h"
#include "calls.h"
#include "unwind/lookup/frame_pointer.h"

static struct pc pc_at(const struct trace *trace, size_t index)
{
    return (struct pc){trace->addresses[index] + (index > 0), index == 0};
}

static const struct rule *rule_at(const struct cache *cache, struct pc pc)
{
    return &cache_rule(cache, cache_lookup(cache, pc))->rule;
}

static bool is_code(const struct cache *cache, struct pc pc)
{
    return cache_lookup(cache, pc)->facts.verdict != VERDICT_UNMAPPED;
}

static enum frame_pointer_use find_use(const struct cache *cache, struct pc pc)
{
    uint64_t address;
    struct unspool_module *module = cache_locate(cache, pc, &address);
    if (!module)
        return FP_UNKNOWN;
    return module_frame_pointer_use(module, (struct pc){address, pc.is_interrupted},
                                    rule_at(cache, pc));
}

static enum frame_pointer_use use_at(const struct cache *cache, struct pc pc)
{
    struct checked_link *link =
        &cache->walker->checked_links[(pc.value + cache->tag) % CHECKED_LINK_SLOTS];
    if (link->pc != pc.value || link->tag != cache->tag ||
        link->is_interrupted != pc.is_interrupted)
        *link = (struct checked_link){pc.value, cache->tag, pc.is_interrupted, find_use(cache, pc)};
    return link->use;
}

// One of the hidden callers may have used the register for data. So what follows a gap must be a
// return into a function that keeps a frame pointer, and then a call that can have led to that.
static bool resumes_at(const struct cache *cache, const struct trace *trace, size_t index)
{
    if (index + 1 >= trace->count)
        return false;
    struct pc first = pc_at(trace, index);
    if (!cache_is_return_address(cache, first))
        return false;
    enum frame_pointer_use use = use_at(cache, first);
    bool is_generated = rule_at(cache, first)->kind == RULE_UNKNOWN && use == FP_UNKNOWN;
    return (use == FP_OWN || is_generated) &&
           cache_is_possible_call(cache, trace->addresses[index], pc_at(trace, index + 1));
}

// Whether the register holds the first frame's return address, which is then put in after it.
static bool insert_link_register(const struct cache *cache, uint64_t value, struct trace *trace)
{
    uint64_t address;
    struct unspool_module *module = value ? cache_locate(cache, pc_at(trace, 0), &address) : NULL;
    if (!module)
        return false;
    const struct arch *arch = module->arch;
    const struct rule *rule = rule_at(cache, pc_at(trace, 0));
    const struct location *place = &rule->return_address;
    if (rule->kind != RULE_CALL)
        return false;
    enum unspool_method method = rule->method;
    struct rule edge;
    // Between the store of a record and the move that points at it, the register is still valid.
    if (place->kind != LOCATION_VALUE && arch_analyse_edge(arch, module_code(module, address),
                                                           address, false, &edge) == SIDE_OUTSIDE)
        place = &edge.return_address;
    if (place->kind != LOCATION_VALUE || place->offset ||
        UINT64_C(1) << place->base != arch->link_register_bit)
        return false;
    struct pc caller = {value & arch->code_address_mask, false};
    return cache_is_return_address(cache, caller) &&
           trace_insert(trace, 1, pc_lookup_address(caller), method);
}

enum unspool_stop chain_check(const struct cache *cache, uint64_t link_register,
                              struct trace *trace)
{
    bool is_certain = true;
    for (size_t i = 0; i < trace->count; i++) {
        struct pc pc = pc_at(trace, i);
        // The kernel follows whatever the register holds. From a first stray address on, it is
        // data.
        if (!is_code(cache, pc)) {
            trace->count = i ? i : 1;
            break;
        }
        if (rule_is_root(rule_at(cache, pc))) {
            trace->count = i + 1;
            return is_certain ? UNSPOOL_STOP_ROOT : UNSPOOL_STOP_FRAME_POINTERS;
        }
        enum frame_pointer_use use = use_at(cache, pc);
        if (use == FP_OWN)
            continue;
        if (use != FP_UNKNOWN && i == 0 && insert_link_register(cache, link_register, trace)) {
            if (use == FP_REUSED)
                trace->count = 2;
            continue;
        }
        is_certain = false;
        if (use == FP_UNKNOWN)
            continue;
        if (use == FP_INHERITED && resumes_at(cache, trace, i + 1) &&
            trace_insert(trace, i + 1, 0, UNSPOOL_METHOD_GAP))
            i++;
        else
            trace->count = i + 1;
    }
    return UNSPOOL_STOP_FRAME_POINTERS;
}

enum unspool_stop unspool_check_chain(struct unspool_walker *walker,
                                      const struct unspool_space *space, uint64_t link_register,
                                      struct unspool_trace *trace)
{
    struct unspool_space spare;
    space = space_argument(space, &spare);
    if (!space)
        return UNSPOOL_STOP_BAD_ARGUMENT;
    const struct cache cache = cache_for(walker, space, NULL);
    struct trace checked = {trace->addresses, trace->methods, trace->capacity,
                            .count = trace->count};
    enum unspool_stop stop = chain_check(&cache, link_register, &checked);
    cache_insert_tail_calls(&cache, &checked);
    trace->count = checked.count;
    return stop;
}
