// SPDX-License-Identifier: LGPL-3.0-or-later
#include "rewind.h"

#include "unwind/calls/call_site.h"

enum {
    MAX_CALLS = 4,      // that are under way and were made since the event
    MAX_SEARCHES = 256, // of functions, for one question
};

static struct memo *memo_of(const struct rewind *rewind)
{
    return &rewind->cache->walker->skid_runs;
}

static struct file_pc locate(const struct cache *cache, struct pc pc)
{
    struct file_pc place = {.pc.is_interrupted = pc.is_interrupted};
    place.module = cache_locate(cache, pc, &place.pc.value);
    return place;
}

static struct pc frame_pc(const struct probe *probe, size_t index)
{
    bool is_interrupted = probe->interrupted >> index & 1;
    return (struct pc){probe->addresses[index] + !is_interrupted, is_interrupted};
}

// Whether the frame is the one that a signal's handler returns to.
static bool is_trampoline(const struct probe *probe, size_t index)
{
    return index + 1 < probe->count && frame_pc(probe, index + 1).is_interrupted;
}

void probe_find_interruptions(const struct cache *cache, struct probe *probe)
{
    probe->interrupted = 1;
    for (size_t i = 0; i + 1 < probe->count; i++)
        if (cache_rule(cache, cache_lookup(cache, frame_pc(probe, i)))->rule.kind == RULE_SIGNAL)
            probe->interrupted |= 2U << i;
}

bool probe_is_possible(const struct cache *cache, const struct probe *probe)
{
    for (size_t i = 1; i < probe->count; i++) {
        struct pc caller = frame_pc(probe, i);
        if (!caller.is_interrupted &&
            cache_call_fit(cache, frame_pc(probe, i - 1), caller) == CALL_IMPOSSIBLE)
            return false;
    }
    return true;
}

bool rewind_knows_code(const struct cache *cache, uint64_t address)
{
    const struct unspool_module *module = locate(cache, (struct pc){address, true}).module;
    return module && module->arch->decode_flow;
}

unsigned rewind_distance_to_return(const struct cache *cache, uint64_t address)
{
    struct file_pc from = locate(cache, (struct pc){address, true});
    return from.module
               ? skid_distance_to_return(&cache->walker->skid_runs, from.module, from.pc.value)
               : SKID_FAR;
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

// The search for calls that have returned since the event.
struct ascent {
    struct rewind *rewind;
    struct explanation explanation;
    unsigned to_return; // from the event
    unsigned searches;
};

static void ascend_around(struct ascent *ascent, struct loaded_module file, struct routine routine,
                          const struct file_pc *to, unsigned budget);

// Tries the calls in one routine from which `to` is at most `budget` away. The event either was in
// the function that such a call entered, or in one that this called in turn.
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_RETURNS deep
static void ascend_in(struct ascent *ascent, struct loaded_module file, struct routine routine,
                      const struct file_pc *to, unsigned budget)
{
    struct rewind *rewind = ascent->rewind;
    struct explanation *explanation = &ascent->explanation;
    struct skid_run calls;
    skid_find_calls_before(memo_of(rewind), file.module, routine, to, &calls);
    rewind->is_contested |= calls.is_partial || ++ascent->searches > MAX_SEARCHES;
    for (size_t i = 0; i < calls.count && !rewind->is_contested; i++) {
        const struct skid_point *call = &calls.points[i];
        if (call->distance + ascent->to_return > budget)
            continue;
        if (explanation->return_count == MAX_RETURNS) {
            rewind->is_contested = true;
            return;
        }
        struct pc caller = {routine.start + call->offset + file.bias, false};
        explanation->returns[explanation->return_count++] = pc_lookup_address(caller);
        enum call_fit fit =
            cache_call_fit(rewind->cache, (struct pc){rewind->event_ip, true}, caller);
        if (fit == CALL_SHOWN)
            rewind_propose(rewind, explanation);
        // Behind a pointer, there may have been other functions that have returned too.
        rewind->is_contested |= fit == CALL_POSSIBLE;
        struct routine callee;
        if (call->has_callee &&
            module_find_routine(file.module, routine.start + call->callee, &callee))
            ascend_around(ascent, file, callee, NULL, budget - call->distance);
        explanation->return_count--;
    }
}

// The call may also lie where the routine jumps to: in its cold part, or in a function that it
// calls last. NOLINTNEXTLINE(misc-no-recursion)
static void ascend_around(struct ascent *ascent, struct loaded_module file, struct routine routine,
                          const struct file_pc *to, unsigned budget)
{
    struct rewind *rewind = ascent->rewind;
    ascend_in(ascent, file, routine, to, budget);
    struct exits exits;
    module_find_exits(file.module, &rewind->cache->walker->code_memos.exits, routine, &exits);
    for (size_t i = 0; i < exits.count && !rewind->is_contested; i++)
        if (exits.items[i].kind == BRANCH_JUMP && !routine_contains(routine, exits.items[i].to) &&
            module_find_routine(file.module, exits.items[i].to, &routine))
            ascend_in(ascent, file, routine, to, budget);
}

static struct branch call_before(struct file_pc caller)
{
    return caller.module ? module_call_before(caller.module, caller.pc.value) : (struct branch){0};
}

// Explains the probe's frame at `index` by returns into its activation.
static void ascend(struct rewind *rewind, const struct probe *probe, size_t index, unsigned budget)
{
    struct ascent ascent = {rewind,
                            {probe, .first_kept = index + 1},
                            .to_return =
                                rewind_distance_to_return(rewind->cache, rewind->event_ip)};
    if (ascent.to_return > budget)
        return;
    // A handler's return leaves no trace. It may even lead into the same handler, where they nest.
    rewind->is_contested |= is_trampoline(probe, index) || is_trampoline(probe, index + 1);
    struct pc pc = frame_pc(probe, index);
    struct file_pc to = locate(rewind->cache, pc);
    struct routine routine = {0};
    if (to.module && module_find_routine(to.module, pc_lookup_address(to.pc), &routine))
        ascend_around(&ascent, (struct loaded_module){to.module, pc.value - to.pc.value}, routine,
                      &to, budget);
    if (!to.module || index + 1 == probe->count)
        return;
    // The activation may have begun in another function, and have jumped here since the return.
    pc = frame_pc(probe, index + 1);
    struct file_pc caller = locate(rewind->cache, pc);
    struct branch call = call_before(caller);
    if (call.kind == BRANCH_JUMP &&
        !(caller.module == to.module && routine_contains(routine, call.to)) &&
        module_find_routine(caller.module, call.to, &routine))
        ascend_around(&ascent, (struct loaded_module){caller.module, pc.value - caller.pc.value},
                      routine, &to, budget);
}

// From an instruction to `to`, which may lie in a callee. It follows at most `*searches` calls.
// NOLINTNEXTLINE(misc-no-recursion): each call takes from the budget
static bool descends_to(const struct rewind *rewind, struct unspool_module *module, uint64_t from,
                        struct file_pc to, unsigned budget, unsigned *searches)
{
    if (skid_distance(memo_of(rewind), module, from, to) <= budget)
        return true;
    struct skid_run run;
    skid_run_from(memo_of(rewind), module, from, &run);
    for (size_t i = 0; i < run.count && *searches; i++) {
        const struct skid_point *call = &run.points[i];
        if (!call->is_call || call->distance > budget)
            continue;
        unsigned left = budget - call->distance;
        --*searches;
        if (call->has_callee ? descends_to(rewind, module, from + call->callee, to, left, searches)
                             : skid_distance_from_entry(memo_of(rewind), to) <= left)
            return true;
    }
    return false;
}

// From the call before `caller` to `to`, in the activation that it began.
static unsigned distance_from_call(const struct rewind *rewind, struct file_pc caller,
                                   struct file_pc to)
{
    struct branch call = call_before(caller);
    return call.kind == BRANCH_JUMP ? skid_distance(memo_of(rewind), caller.module, call.to, to)
                                    : skid_distance_from_entry(memo_of(rewind), to);
}

// The code leads from the event to the probe's frame at `index` without a call or a return.
static void propose_activation(struct rewind *rewind, const struct probe *probe, size_t index,
                               struct file_pc event, unsigned budget)
{
    const struct cache *cache = rewind->cache;
    const struct pc event_pc = {rewind->event_ip, true};
    uint32_t function = cache_lookup(cache, event_pc)->facts.function;
    bool has_jumped = function != cache_lookup(cache, frame_pc(probe, index))->facts.function;
    if (has_jumped && is_trampoline(probe, index))
        return;
    if (has_jumped && index + 1 < probe->count) {
        enum call_fit fit = cache_call_fit(cache, event_pc, frame_pc(probe, index + 1));
        if (fit == CALL_IMPOSSIBLE)
            return;
        // A jump through a pointer explains any function, so it takes a call that fits as well.
        struct skid_run run;
        skid_run_from(memo_of(rewind), event.module, event.pc.value, &run);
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
    const struct file_pc event = locate(cache, (struct pc){rewind->event_ip, true});
    struct rewind doubtful = {cache, rewind->event_ip, .limit = rewind->limit}, *into = rewind;
    struct file_pc callee = {0};
    for (size_t i = 0, length = 0; event.module && i < probe->count && i <= MAX_CALLS; i++) {
        struct file_pc frame = locate(cache, frame_pc(probe, i));
        bool is_call = !frame.pc.is_interrupted;
        if (!frame.module ||
            (length += is_call ? distance_from_call(rewind, frame, callee) : 0) > rewind->limit)
            break;
        if (is_call && is_doubtful_call(cache, frame_pc(probe, i - 1), frame_pc(probe, i)))
            into = &doubtful;
        unsigned budget = rewind->limit - length;
        if (skid_distance(memo_of(rewind), event.module, event.pc.value, frame) <= budget)
            propose_activation(into, probe, i, event, budget);
        ascend(into, probe, i, budget);
        callee = frame;
    }
    rewind->is_contested |= doubtful.found.probe || doubtful.is_contested;
}

void rewind_from_event(struct rewind *rewind, const struct probe *probe, uint64_t interrupt_ip)
{
    const struct cache *cache = rewind->cache;
    const struct file_pc interrupt = locate(cache, (struct pc){interrupt_ip, true});
    struct file_pc frame = locate(cache, (struct pc){rewind->event_ip, true});
    const struct explanation intact = {probe, .first_kept = 1};
    struct rewind overwritten = {cache, rewind->event_ip, .limit = rewind->limit};
    unsigned budget = rewind->limit;
    for (size_t i = 0; frame.module && interrupt.module; i++) {
        // A call after a return would have overwritten the slot.
        unsigned searches = i ? 0 : MAX_SEARCHES;
        if (descends_to(rewind, frame.module, frame.pc.value, interrupt, budget, &searches))
            rewind_propose(rewind, &intact);
        unsigned length = skid_distance_to_return(memo_of(rewind), frame.module, frame.pc.value);
        if (length > budget || i + 1 == probe->count || i == MAX_RETURNS)
            break;
        budget -= length;
        frame = locate(cache, frame_pc(probe, i + 1));
        if (!frame.module)
            break;
        // Such a call may be under way, or may have returned too.
        length = skid_nearer(
            distance_from_call(rewind, frame, interrupt),
            1 + skid_nearer(
                    skid_distance(memo_of(rewind), frame.module, frame.pc.value, interrupt),
                    skid_distance_to_return(memo_of(rewind), frame.module, frame.pc.value)));
        if (length <= rewind->limit)
            ascend(&overwritten, probe, i + 1, rewind->limit - length);
    }
    // The return addresses fit the event too, so nothing shows that they were overwritten.
    rewind->is_contested |= overwritten.is_contested;
    if (overwritten.found.probe) {
        rewind_propose(rewind, &intact);
        rewind_propose(rewind, &overwritten.found);
    }
}

void rewind_suspect_return(struct rewind *rewind)
{
    const struct probe *probe = rewind->found.probe;
    const struct pc event = {rewind->event_ip, true};
    size_t index = rewind->found.first_kept;
    unsigned to_return = rewind_distance_to_return(rewind->cache, rewind->event_ip);
    if (index >= probe->count)
        return;
    struct pc pc = frame_pc(probe, index);
    struct file_pc caller = locate(rewind->cache, pc), from = locate(rewind->cache, event);
    // A call through a pointer fits any function, even the one that makes it.
    if (cache_call_fit(rewind->cache, event, pc) != CALL_SHOWN) {
        rewind->is_contested |=
            to_return <= rewind->limit ||
            (caller.module &&
             skid_distance(memo_of(rewind), from.module, from.pc.value, caller) <= rewind->limit);
        return;
    }
    if (to_return > rewind->limit)
        return;
    struct branch call = call_before(caller);
    struct routine routine;
    struct skid_run calls;
    if (call.kind == BRANCH_JUMP && module_find_routine(caller.module, call.to, &routine)) {
        skid_find_calls_before(memo_of(rewind), caller.module, routine, NULL, &calls);
        for (size_t i = 0; i < calls.count && !rewind->is_contested; i++) {
            struct pc inner = {routine.start + calls.points[i].offset + pc.value - caller.pc.value,
                               false};
            rewind->is_contested = cache_call_fit(rewind->cache, event, inner) == CALL_SHOWN;
        }
    }
    ascend(rewind, probe, index, rewind->limit);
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
