// SPDX-License-Identifier: LGPL-3.0-or-later
#include "calls.h"

#include "unwind/calls/call_site.h"
#include "unwind/module/linkage.h"

static bool next_exporter(const void *context, const char *name, uint64_t *position,
                          struct loaded_module *found)
{
    const struct cache *cache = context;
    const struct unspool_space *space = cache->space;
    struct unspool_mapping mapping;
    do {
        mapping = (struct unspool_mapping){0};
        if (!space->find_exporter(space->context, name, *position, &mapping) ||
            mapping.end <= *position)
            return false;
        *position = mapping.end;
    } while (!mapping.module && mapping.absence == UNSPOOL_STOP_NO_INFO);
    bool is_read = mapping.module && module_find_bias(mapping.module, &mapping, &found->bias);
    found->module = is_read ? mapping.module : NULL;
    return true;
}

static struct loaded_module locate(const struct cache *cache, struct pc pc, uint64_t *address)
{
    *address = 0;
    struct unspool_module *module = cache_locate(cache, pc, address);
    return (struct loaded_module){module, pc.value - *address};
}

static void shift(struct call_path *path, uint64_t distance)
{
    for (unsigned i = 0; i < path->count; i++)
        path->tail_calls[i] += distance;
}

static struct call_query query_for(const struct cache *cache, struct pc callee)
{
    struct call_query query = {.next_exporter = cache->space->find_exporter ? next_exporter : NULL,
                               .context = cache};
    query.callee = locate(cache, callee, &query.callee_address);
    query.callee_address -= !callee.is_interrupted;
    return query;
}

// A path that no other file has a say in lies in the caller's, so it is kept by link-time
// addresses. For a call through a lost pointer, the callee stands in for the caller.
static void find_path(const struct cache *cache, struct pc callee, struct pc caller,
                      uint32_t entered, uint32_t function, struct call_path *path)
{
    struct unspool_walker *walker = cache->walker;
    const struct call_path *known = memo_find(&walker->call_paths, entered, function);
    uint64_t return_address;
    if (entered == ID_POINTER)
        caller = callee;
    if (known) {
        memcpy(path, known, call_path_size(known));
        if (path->count)
            shift(path, locate(cache, caller, &return_address).bias);
        return;
    }
    struct call_query query = query_for(cache, callee);
    query.caller = locate(cache, caller, &return_address);
    query.call = entered == ID_POINTER ? branch_new(BRANCH_INDIRECT, 0, 0, 0)
                                       : module_call_before(query.caller.module, return_address);
    call_path_find(&query, &walker->code_memos, path);
    if (!path->depends_on_process) {
        struct call_path kept = *path;
        shift(&kept, -query.caller.bias);
        memo_keep(&walker->call_paths, entered, function, &kept, call_path_size(&kept));
    }
}

static bool can_be_called(struct unspool_module *module, uint64_t address)
{
    struct routine routine;
    return module_find_plt(module, address, &routine.start, &routine.end) ||
           (module_find_routine(module, address, &routine) && routine.start == address);
}

bool cache_starts_function(const struct cache *cache, uint64_t pointer)
{
    uint64_t address;
    struct unspool_module *module = cache_locate(cache, (struct pc){pointer, true}, &address);
    return module && can_be_called(module, address);
}

// The pointer can only add frames. If it does not fit, the call is an indirect one like any other.
static void find_path_from(const struct cache *cache, struct pc callee, uint32_t function,
                           uint64_t pointer, struct call_path *path)
{
    uint64_t address;
    struct loaded_module file = locate(cache, (struct pc){pointer, true}, &address);
    path->count = 0;
    if (file.module &&
        pair_map_find(&cache->walker->rule_cache.ids, (uintptr_t)file.module, address) !=
            function &&
        can_be_called(file.module, address)) {
        struct call_query query = query_for(cache, callee);
        query.caller = file;
        query.call = branch_new(BRANCH_JUMP, 0, 0, address);
        call_path_find(&query, &cache->walker->code_memos, path);
    }
    path->is_possible = true;
}

static uint64_t read_pointer(struct site_facts caller, const struct frame_state *frame)
{
    uint64_t base, pointer;
    if (frame && !frame->has_inferred_step && caller.entered & ID_IN_REGISTER)
        return frame_register(frame, (uint8_t)caller.entered, &pointer) == STOP_NONE ? pointer : 0;
    bool is_read =
        frame && caller.entered & ID_SPILLED &&
        frame_register(frame, caller.entered & ID_FROM_FP ? frame->arch->fp : frame->arch->sp,
                       &base) == STOP_NONE &&
        frame_read_word(frame, spill_address(caller, base, base), &pointer) == STOP_NONE;
    return is_read ? pointer : 0;
}

// Gives what is known of the caller, and the number of the callee's function in the same era.
static inline struct site_facts look_up_pair(const struct cache *cache, struct pc callee,
                                             struct pc caller, uint32_t *function)
{
    uint32_t era;
    struct site_facts facts;
    do {
        *function = cache_lookup(cache, callee)->facts.function;
        era = cache->walker->era;
        facts = cache_lookup(cache, caller)->facts;
    } while (era != cache->walker->era);
    return facts;
}

static inline struct checked_call *check_call(const struct cache *cache, struct pc callee,
                                              struct pc caller, uint32_t entered, uint32_t function,
                                              uint64_t pointer)
{
    struct checked_call *call =
        checked_call_slot(cache->walker, cache->tag, caller.value, function);
    if (!checked_call_is(call, cache->tag, caller.value, function, pointer)) {
        call->pc = caller.value;
        call->tag = cache->tag;
        call->function = function;
        call->pointer = pointer;
        if (pointer)
            find_path_from(cache, callee, function, pointer, &call->path);
        else
            find_path(cache, callee, caller, entered, function, &call->path);
    }
    return call;
}

const struct call_path *cache_call_path(const struct cache *cache, struct pc callee,
                                        struct pc caller, const struct frame_state *frame)
{
    static const struct call_path plain = {.is_possible = true}, impossible = {0};
    uint32_t function;
    struct site_facts facts = look_up_pair(cache, callee, caller, &function);
    if (is_plain_call(facts, function))
        return &plain;
    if (facts.entered == ID_NO_CALL)
        return &impossible;
    uint64_t pointer = read_pointer(facts, frame);
    if (is_indirect_call(facts) && !pointer)
        facts.entered = ID_POINTER;
    if (was_found_plain(cache->walker, facts, function))
        return &plain;
    struct checked_call *call = check_call(cache, callee, caller, facts.entered, function, pointer);
    if (facts.entered == ID_POINTER && !call->path.count)
        cache->walker->plain_callees[function / 64] |= UINT64_C(1) << function % 64;
    if (!is_indirect_call(facts) && call->path.is_possible && !call->path.count &&
        !call->path.depends_on_process)
        *plain_pair_slot(cache->walker, call_pair(facts, function)) = call_pair(facts, function);
    return &call->path;
}

enum call_fit cache_call_fit(const struct cache *cache, struct pc callee, struct pc caller)
{
    uint32_t function;
    struct site_facts facts = look_up_pair(cache, callee, caller, &function);
    if (facts.entered == function)
        return CALL_SHOWN;
    if (facts.entered == ID_NO_CALL)
        return CALL_IMPOSSIBLE;
    if (facts.entered == ID_ANY || is_indirect_call(facts))
        return CALL_POSSIBLE;
    const struct call_path *path =
        &check_call(cache, callee, caller, facts.entered, function, 0)->path;
    return path->is_shown ? CALL_SHOWN : path->is_possible ? CALL_POSSIBLE : CALL_IMPOSSIBLE;
}

bool cache_may_lead_to(const struct cache *cache, struct pc callee, struct pc caller)
{
    return is_indirect_call(cache_lookup(cache, caller)->facts) ||
           cache_call_path(cache, callee, caller, NULL)->is_possible;
}

bool cache_entry_may_lead_to(const struct cache *cache, uint64_t entry, struct pc callee)
{
    uint32_t function;
    if (look_up_pair(cache, callee, (struct pc){entry, true}, &function).function == function)
        return true;
    uint64_t address;
    struct call_query query = query_for(cache, callee);
    query.caller = locate(cache, (struct pc){entry, true}, &address);
    query.call = branch_new(BRANCH_JUMP, 0, 0, address);
    struct call_path path = {.is_possible = true};
    if (query.caller.module)
        call_path_find(&query, &cache->walker->code_memos, &path);
    return path.is_possible;
}

bool cache_is_possible_call(const struct cache *cache, uint64_t callee, struct pc caller)
{
    return cache_is_return_address(cache, caller) &&
           cache_may_lead_to(cache, (struct pc){callee + 1, false}, caller);
}

void cache_insert_tail_calls(const struct cache *cache, struct trace *trace)
{
    bool is_interrupted = true;
    for (size_t i = 1; i < trace->count; i++) {
        struct pc callee = {trace->addresses[i - 1] + !is_interrupted, is_interrupted};
        is_interrupted = cache_rule(cache, cache_lookup(cache, callee))->rule.kind == RULE_SIGNAL;
        if (is_interrupted || trace->methods[i - 1] == UNSPOOL_METHOD_GAP ||
            trace->methods[i] == UNSPOOL_METHOD_GAP)
            continue;
        const struct call_path *path =
            cache_call_path(cache, callee, (struct pc){trace->addresses[i] + 1, false}, NULL);
        if (!path->count || path->count > trace->capacity - trace->count)
            continue;
        for (unsigned n = 0; n < path->count; n++)
            trace_insert(trace, i++, path->tail_calls[n], UNSPOOL_METHOD_TAIL_CALL);
    }
}
