// SPDX-License-Identifier: LGPL-3.0-or-later
#include "rewind.h"

#include "returns.h"

enum {
    MAX_CALLS = 4, // that are under way and were made since the event
};

bool rewind_knows_code(const struct cache *cache, uint64_t address)
{
    const struct unspool_module *module = rewind_locate(cache, (struct pc){address, true}).module;
    return module && module->arch->decode_flow;
}

// Sets the address and the stack pointer of the event's caller at this depth, if that is known.
static bool find_caller(const struct explanation *explanation, size_t depth, uint64_t *address,
                        uint64_t *sp)
{
    size_t returns = explanation->return_count, index = explanation->first_kept + depth - returns;
    if (depth >= returns && index >= explanation->probe->count)
        return false;
    *address = depth < returns ? explanation->returns[returns - 1 - depth]
                               : explanation->probe->addresses[index];
    *sp = depth < returns ? 0 : explanation->probe->stack_pointers[index];
    return true;
}

// In a recursion, only the stack pointers tell one depth from the next.
static bool agree(const struct explanation *left, const struct explanation *right)
{
    if (left->probe == right->probe &&
        left->first_kept + right->return_count != right->first_kept + left->return_count)
        return false;
    uint64_t addresses[2], sps[2];
    for (size_t depth = 0;; depth++) {
        bool has_left = find_caller(left, depth, &addresses[0], &sps[0]);
        bool has_right = find_caller(right, depth, &addresses[1], &sps[1]);
        if (!has_left || !has_right)
            return has_left == has_right || !(has_left ? right : left)->probe->is_whole;
        if (addresses[0] != addresses[1] || (sps[0] && sps[1] && sps[0] != sps[1]))
            return false;
    }
}

void rewind_propose(struct rewind *rewind, const struct explanation *explanation)
{
    if (!rewind->found.probe)
        rewind->found = *explanation;
    else
        rewind->is_contested |= !agree(&rewind->found, explanation);
}

// From an instruction to `to`, which may lie in a callee. It follows at most `*searches` calls.
static bool descends_to(const struct rewind *rewind, struct unspool_module *module, uint64_t from,
                        struct file_pc to, unsigned budget, unsigned *searches)
{
    if (skid_distance(rewind_runs(rewind), module, from, to) <= budget)
        return true;
    struct skid_run run;
    skid_run_from(rewind_runs(rewind), module, from, &run);
    for (size_t i = 0; i < run.count && *searches; i++) {
        const struct skid_point *call = &run.points[i];
        if (!call->is_call || call->distance > budget)
            continue;
        unsigned left = budget - call->distance;
        --*searches;
        if (call->has_callee ? descends_to(rewind, module, from + call->callee, to, left, searches)
                             : skid_distance_from_entry(rewind_runs(rewind), to) <= left)
            return true;
    }
    return false;
}

// From the call before `caller` to `to`, in the activation that it began.
static unsigned distance_from_call(const struct rewind *rewind, struct file_pc caller,
                                   struct file_pc to)
{
    struct branch call = rewind_call_before(caller);
    return call.kind == BRANCH_JUMP ? skid_distance(rewind_runs(rewind), caller.module, call.to, to)
                                    : skid_distance_from_entry(rewind_runs(rewind), to);
}

// The code leads from the event to the probe's frame at `index` without a call or a return.
static void propose_activation(struct rewind *rewind, const struct probe *probe, size_t index,
                               struct file_pc event, unsigned budget)
{
    const struct cache *cache = rewind->cache;
    const struct pc event_pc = {rewind->event_ip, true};
    uint32_t function = cache_function_at(cache, rewind->event_ip);
    bool has_jumped = function != cache_lookup(cache, probe_pc(probe, index))->facts.function;
    if (has_jumped && probe_is_trampoline(probe, index))
        return;
    if (has_jumped && index + 1 < probe->count) {
        enum call_fit fit = cache_call_fit(cache, event_pc, probe_pc(probe, index + 1));
        if (fit == CALL_IMPOSSIBLE)
            return;
        // A jump through a pointer explains any function, so it takes a call that fits as well.
        struct skid_run run;
        skid_run_from(rewind_runs(rewind), event.module, event.pc.value, &run);
        rewind->is_contested |= fit != CALL_SHOWN && run.to_indirect_jump <= budget;
    }
    rewind_propose(rewind, &(struct explanation){probe, .first_kept = index + 1});
}

// A direct call that leads to a function only by way of a pointer is more often a stale one.
static bool is_doubtful_call(const struct cache *cache, struct pc callee, struct pc caller)
{
    struct site_facts facts = cache_lookup(cache, caller)->facts;
    return facts.entered != ID_ANY && !is_indirect_call(facts) &&
           cache_call_fit(cache, callee, caller) != CALL_SHOWN;
}

void rewind_from_interrupt(struct rewind *rewind, const struct probe *probe)
{
    const struct cache *cache = rewind->cache;
    const struct file_pc event = rewind_locate(cache, (struct pc){rewind->event_ip, true});
    struct rewind doubtful = {cache, rewind->event_ip, .limit = rewind->limit}, *into = rewind;
    struct file_pc callee = {0};
    for (size_t i = 0, length = 0; event.module && i < probe->count && i <= MAX_CALLS; i++) {
        struct file_pc frame = rewind_locate(cache, probe_pc(probe, i));
        bool is_call = !frame.pc.is_interrupted;
        if (!frame.module ||
            (length += is_call ? distance_from_call(rewind, frame, callee) : 0) > rewind->limit)
            break;
        if (is_call && is_doubtful_call(cache, probe_pc(probe, i - 1), probe_pc(probe, i)))
            into = &doubtful;
        unsigned budget = rewind->limit - length;
        if (skid_distance(rewind_runs(rewind), event.module, event.pc.value, frame) <= budget)
            propose_activation(into, probe, i, event, budget);
        returns_explain(into, probe, i, budget);
        callee = frame;
    }
    rewind->is_contested |= doubtful.found.probe || doubtful.is_contested;
}

void rewind_from_event(struct rewind *rewind, const struct probe *probe, uint64_t interrupt_ip)
{
    const struct cache *cache = rewind->cache;
    const struct file_pc interrupt = rewind_locate(cache, (struct pc){interrupt_ip, true});
    struct file_pc frame = rewind_locate(cache, (struct pc){rewind->event_ip, true});
    const struct explanation intact = {probe, .first_kept = 1};
    struct rewind overwritten = {cache, rewind->event_ip, .limit = rewind->limit};
    unsigned budget = rewind->limit;
    for (size_t i = 0; frame.module && interrupt.module; i++) {
        // A call after a return would have overwritten the slot.
        unsigned searches = i ? 0 : MAX_SEARCHES;
        if (descends_to(rewind, frame.module, frame.pc.value, interrupt, budget, &searches))
            rewind_propose(rewind, &intact);
        unsigned length =
            skid_distance_to_return(rewind_runs(rewind), frame.module, frame.pc.value);
        if (length > budget || i + 1 == probe->count || i == MAX_RETURNS)
            break;
        budget -= length;
        frame = rewind_locate(cache, probe_pc(probe, i + 1));
        if (!frame.module)
            break;
        // Such a call may be under way, or may have returned too.
        length = skid_nearer(
            distance_from_call(rewind, frame, interrupt),
            1 + skid_nearer(
                    skid_distance(rewind_runs(rewind), frame.module, frame.pc.value, interrupt),
                    skid_distance_to_return(rewind_runs(rewind), frame.module, frame.pc.value)));
        if (length <= rewind->limit)
            returns_explain(&overwritten, probe, i + 1, rewind->limit - length);
    }
    // The return addresses fit the event too, so nothing shows that they were overwritten.
    rewind->is_contested |= overwritten.is_contested;
    if (overwritten.found.probe) {
        rewind_propose(rewind, &intact);
        rewind_propose(rewind, &overwritten.found);
    }
}

bool rewind_apply(const struct rewind *rewind, struct trace *trace)
{
    const struct explanation *found = &rewind->found;
    size_t first_kept = found->first_kept < trace->count ? found->first_kept : trace->count;
    trace_remove(trace, 0, first_kept - 1);
    uint64_t sp = trace->stack_pointers && !found->return_count ? trace->stack_pointers[0] : 0;
    trace_set(trace, 0, rewind->event_ip, UNSPOOL_METHOD_SAMPLED, sp);
    bool has_room = true;
    for (size_t i = 0; i < found->return_count; i++) {
        has_room &= trace->count < trace->capacity;
        trace->count -= !has_room && trace->count > 1;
        trace_insert(trace, 1, found->returns[i], UNSPOOL_METHOD_ANALYSIS);
    }
    return has_room;
}
