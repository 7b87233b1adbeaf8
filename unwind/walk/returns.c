// SPDX-License-Identifier: LGPL-3.0-or-later
#include "returns.h"

#include "unwind/calls/references.h"
#include "unwind/module/linkage.h"

// The search for calls that have returned since the event.
struct ascent {
    struct rewind *rewind;
    struct explanation explanation;
    unsigned to_return; // from the event
    unsigned searches;
    bool is_entry_unknown; // any function may have begun the activation, and jumped on
};

static void ascend_around(struct ascent *ascent, struct loaded_module file, struct routine routine,
                          const struct file_pc *to, unsigned budget);

static unsigned distance_to_return(const struct rewind *rewind)
{
    struct file_pc event = rewind_locate(rewind->cache, (struct pc){rewind->event_ip, true});
    return skid_distance_to_return(rewind_runs(rewind), event.module, event.pc.value);
}

// The function to which a call of `address` in `*file` leads. An import is sought only in the
// event's file.
static bool find_callee(const struct rewind *rewind, uint64_t address, struct loaded_module *file,
                        struct routine *callee)
{
    struct branch stub = module_stub_at(file->module, address);
    if (stub.kind != BRANCH_SLOT)
        return module_find_routine(file->module, address, callee);
    struct binding binding = module_slot_binding(file->module, stub.to);
    if (binding.kind == BINDING_IMPORT) {
        struct file_pc event = rewind_locate(rewind->cache, (struct pc){rewind->event_ip, true});
        *file = (struct loaded_module){event.module, rewind->event_ip - event.pc.value};
        if (!module_find_exports(event.module, binding.import, &binding, 1))
            return false;
    }
    return binding.kind == BINDING_ADDRESS &&
           module_find_routine(file->module, binding.address, callee);
}

// Tries the calls in one routine from which `to` is at most `budget` away. The event either was in
// the function that such a call entered, or in one that this called in turn.
static void ascend_in(struct ascent *ascent, struct loaded_module file, struct routine routine,
                      const struct file_pc *to, unsigned budget)
{
    struct rewind *rewind = ascent->rewind;
    struct explanation *explanation = &ascent->explanation;
    struct skid_run calls;
    skid_find_calls_before(rewind_runs(rewind), file.module, routine, to, &calls);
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
        struct loaded_module callee_file = file;
        struct routine callee;
        if (call->has_callee &&
            find_callee(rewind, routine.start + call->callee, &callee_file, &callee))
            ascend_around(ascent, callee_file, callee, NULL, budget - call->distance);
        explanation->return_count--;
    }
}

static void ascend_around(struct ascent *ascent, struct loaded_module file, struct routine routine,
                          const struct file_pc *to, unsigned budget)
{
    struct rewind *rewind = ascent->rewind;
    struct skid_parts parts;
    skid_find_parts(rewind_runs(rewind), &rewind->cache->walker->code_memos.exits, file.module,
                    routine, to && ascent->is_entry_unknown, &parts);
    for (size_t i = 0; i < parts.count && !rewind->is_contested; i++)
        ascend_in(ascent, file, parts.items[i], to, budget);
}

void returns_explain(struct rewind *rewind, const struct probe *probe, size_t index,
                     unsigned budget)
{
    struct ascent ascent = {
        rewind, {probe, .first_kept = index + 1}, .to_return = distance_to_return(rewind)};
    if (ascent.to_return > budget)
        return;
    // A handler's return leaves no trace. It may even lead into the same handler, where they nest.
    rewind->is_contested |=
        probe_is_trampoline(probe, index) || probe_is_trampoline(probe, index + 1);
    struct pc pc = probe_pc(probe, index);
    struct file_pc to = rewind_locate(rewind->cache, pc);
    bool is_last = index + 1 == probe->count;
    struct pc caller_pc = is_last ? (struct pc){0} : probe_pc(probe, index + 1);
    struct file_pc caller = rewind_locate(rewind->cache, caller_pc);
    struct branch call = rewind_call_before(caller);
    ascent.is_entry_unknown = call.kind != BRANCH_JUMP;
    struct routine routine = {0};
    if (to.module && module_find_routine(to.module, pc_lookup_address(to.pc), &routine))
        ascend_around(&ascent, (struct loaded_module){to.module, pc.value - to.pc.value}, routine,
                      &to, budget);
    // The activation may have begun in another function, and have jumped here since the return.
    if (to.module && call.kind == BRANCH_JUMP &&
        !(caller.module == to.module && routine_contains(routine, call.to)) &&
        module_find_routine(caller.module, call.to, &routine))
        ascend_around(&ascent,
                      (struct loaded_module){caller.module, caller_pc.value - caller.pc.value},
                      routine, &to, budget);
}

// Of the function around this place.
static bool is_address_taken(struct file_pc place)
{
    struct routine routine;
    if (!module_find_routine(place.module, place.pc.value, &routine))
        return false;
    if (module_has_pointer_to(place.module, routine.start))
        return true;
    const struct references *references = module_references(place.module);
    return references && references_next_taken(references, routine) == routine.start;
}

void returns_suspect(struct rewind *rewind)
{
    const struct probe *probe = rewind->found.probe;
    const struct pc event = {rewind->event_ip, true};
    size_t index = rewind->found.first_kept;
    unsigned to_return = distance_to_return(rewind);
    if (index >= probe->count)
        return;
    struct pc pc = probe_pc(probe, index);
    struct file_pc caller = rewind_locate(rewind->cache, pc),
                   from = rewind_locate(rewind->cache, event);
    // A call through a pointer fits any function, even the one that makes it. It is believed
    // of one that may have returned only if a pointer to that exists.
    if (cache_call_fit(rewind->cache, event, pc) != CALL_SHOWN) {
        rewind->is_contested |=
            (to_return <= rewind->limit &&
             !(is_indirect_call(cache_lookup(rewind->cache, pc)->facts) &&
               is_address_taken(from))) ||
            (caller.module && skid_distance(rewind_runs(rewind), from.module, from.pc.value,
                                            caller) <= rewind->limit);
        return;
    }
    if (to_return > rewind->limit)
        return;
    struct branch call = rewind_call_before(caller);
    struct routine routine;
    struct skid_run calls;
    if (call.kind == BRANCH_JUMP && module_find_routine(caller.module, call.to, &routine)) {
        // The function that the call has entered may have called the event's, and be running again.
        skid_find_calls_before(&rewind->cache->walker->long_skids, caller.module, routine, NULL,
                               &calls);
        for (size_t i = 0; i < calls.count && !rewind->is_contested; i++) {
            struct pc inner = {routine.start + calls.points[i].offset + pc.value - caller.pc.value,
                               false};
            rewind->is_contested = cache_call_fit(rewind->cache, event, inner) == CALL_SHOWN;
        }
    }
    returns_explain(rewind, probe, index, rewind->limit);
}
