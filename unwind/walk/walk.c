// SPDX-License-Identifier: LGPL-3.0-or-later
// The loop: the fast path for as long as it will go, and then a general step.
#include "walk.h"

#include "arguments.h"
#include "fast_path.h"
#include "fiber_root.h"
#include "inferred.h"
#include "precise.h"
#include "calls.h"
#include "reach_tracking.h"
#include "skipped_register.h"
#include "table_step.h"

static void add_frame(struct trace *trace, uint64_t address, enum unspool_method method,
                      uint64_t sp)
{
    trace_set(trace, trace->count++, address, method, sp);
}

// A step has led from `callee` to `frame`. Checks the call between them, and adds its tail calls.
static enum unspool_stop pass_call(const struct cache *cache, struct pc callee,
                                   const struct frame_state *frame, struct trace *trace,
                                   enum pace pace)
{
    if (frame->pc.is_interrupted)
        return STOP_NONE;
    struct site_facts facts = cache_lookup(cache, frame->pc)->facts;
    if (is_indirect_call(facts) && !trace->wants_tail_calls)
        return STOP_NONE;
    if (facts.entered & ID_IN_REGISTER && frame->has_skipped_registers &&
        !frame->has_inferred_step && !frame_knows(frame, (uint8_t)facts.entered))
        return UNSPOOL_STOP_NO_REGISTERS;
    const struct call_path *path = cache_call_path(cache, callee, frame->pc, frame);
    // Other steps have had checks of their own.
    if (!path->is_possible && frame->method == UNSPOOL_METHOD_CFI && pace != PACE_CAREFUL)
        return UNSPOOL_STOP_BAD_ADDRESS;
    // A function's start may follow a call that never returns, as that of abort() tends to.
    if (!path->is_possible && cache_starts_function(cache, frame->pc.value))
        return UNSPOOL_STOP_BAD_ADDRESS;
    for (unsigned i = 0; i < path->count && trace->wants_tail_calls; i++) {
        if (trace->count == trace->capacity)
            return UNSPOOL_STOP_TOO_DEEP;
        add_frame(trace, path->tail_calls[i], UNSPOOL_METHOD_TAIL_CALL, 0);
    }
    return STOP_NONE;
}

// The fast path stops at an address that is new to the cache, and can often go on once it is there.
static enum unspool_stop take_fast_steps(const struct cache *cache, struct frame_state *frame,
                                         struct trace *trace)
{
    enum unspool_stop stop = STOP_NONE;
    while (stop == STOP_NONE && cache_lookup(cache, frame->pc)->quick.cfa_offset) {
        const struct run_start start = {trace->count, frame->known, frame->pc.is_interrupted};
        fast_path_run(cache, frame, trace);
        if (trace->count == start.count)
            break;
        uint32_t entered = cache_lookup(cache, frame->pc)->facts.entered;
        if (entered & ID_IN_REGISTER && !frame_knows(frame, (uint8_t)entered))
            restore_skipped_register(cache, frame, trace, start, (uint8_t)entered);
        struct pc callee = {.is_interrupted =
                                start.is_interrupted && trace->count == start.count + 1};
        callee.value = trace->addresses[trace->count - 1] + !callee.is_interrupted;
        stop = pass_call(cache, callee, frame, trace, PACE_FAST);
    }
    return stop;
}

// Adds the frame to the trace if it is a true one, and goes on to its caller.
static enum unspool_stop take_general_step(const struct cache *cache, struct frame_state *frame,
                                           struct trace *trace, enum pace pace)
{
    struct cache_entry *entry = cache_lookup(cache, frame->pc);
    if (entry->facts.verdict == VERDICT_UNMAPPED && trace->count > 0)
        return UNSPOOL_STOP_BAD_ADDRESS;
    if (trace->count == trace->capacity)
        return UNSPOOL_STOP_TOO_DEEP;
    const struct cached_rule *cached = cache_rule(cache, entry);
    const struct rule *rule = &cached->rule;
    uint64_t sp = frame_knows(frame, frame->arch->sp) ? frame->registers[frame->arch->sp] : 0;
    add_frame(trace, pc_lookup_address(frame->pc) + rule->address_shift, frame->method, sp);

    if (rule_is_root(rule))
        return UNSPOOL_STOP_ROOT;
    if (frame->has_left_stack)
        return UNSPOOL_STOP_OTHER_STACK;
    if (rule->is_root_in_child) {
        uint64_t result;
        enum unspool_stop stop = frame_register(frame, frame->arch->result, &result);
        if (stop != STOP_NONE || result == 0)
            return stop == STOP_NONE ? UNSPOOL_STOP_ROOT : stop;
    }
    if (trace->reach)
        reach_before_step(trace->reach, frame, rule);
    if (rule->kind == RULE_STOP)
        return rule->stop;
    const struct frame_state callee = *frame;
    const bool is_call = rule->kind != RULE_SIGNAL && rule->kind != RULE_SWITCH;
    enum unspool_stop stop;
    bool is_inferred = rule_is_inferred(rule) || !frame_knows(frame, frame->arch->sp);
    if (is_inferred)
        stop = inferred_step(cache, frame, entry);
    else
        stop = (pace == PACE_CAREFUL ? table_step_with_care : table_step)(cache, frame, cached);
    frame->has_inferred_step |= is_inferred;
    if (trace->reach)
        reach_after_step(trace->reach, frame, is_call, callee.memory.first_ahead, trace->count);
    if (stop == STOP_NONE)
        stop = pass_call(cache, callee.pc, frame, trace, pace);
    return stop != STOP_NONE && is_fiber_root(cache, &callee, stop) ? UNSPOOL_STOP_ROOT : stop;
}

static void frame_init(struct frame_state *frame, const struct arch *arch,
                       const struct unspool_sample *sample)
{
    frame->arch = arch;
    frame->pc = (struct pc){sample->ip & arch->word_mask, true};
    frame->method = UNSPOOL_METHOD_SAMPLED;
    frame->has_skipped_registers = frame->has_left_stack = frame->has_inferred_step = false;
    frame->register_loss = UNSPOOL_STOP_NO_REGISTERS;
    frame->generated_frames = sample->generated_frames;
    frame->sample = sample;
    frame->known = sample->known_registers;
    memcpy(frame->registers, sample->registers, sizeof frame->registers);
    if (arch->word_size == 4)
        for (unsigned number = 0; number < UNSPOOL_REGISTER_COUNT; number++)
            frame->registers[number] &= arch->word_mask;
    frame->memory = (struct sample_memory){
        .stack = memory_region(arch->word_mask, sample->stack, frame->registers[arch->sp],
                               sample->stack_size),
        .pieces = sample->pieces,
        .piece_count = sample->piece_count,
        .highest_address = arch->word_mask,
        .stack_hit_limit = sample->stack_hit_limit,
    };
}

enum unspool_stop walk_frames(const struct cache *cache, const struct unspool_sample *sample,
                              struct trace *trace, enum pace pace, bool may_take_care)
{
    struct frame_state frame;
    frame_init(&frame, cache->arch, sample);
    trace->count = 0;
    if (trace->reach)
        reach_start(trace->reach, &frame);
    enum unspool_stop stop = STOP_NONE;
    while (stop == STOP_NONE) {
        if (pace == PACE_FAST)
            stop = take_fast_steps(cache, &frame, trace);
        if (stop == STOP_NONE)
            stop = take_general_step(cache, &frame, trace, pace);
    }
    // Wrong CFI may show only some frames later, after it has led through stale return addresses.
    if (stop == UNSPOOL_STOP_BAD_ADDRESS && pace != PACE_CAREFUL && may_take_care)
        return walk_frames(cache, sample, trace, PACE_CAREFUL, true);
    if (stop == UNSPOOL_STOP_NO_REGISTERS && frame.has_skipped_registers)
        return walk_frames(cache, sample, trace, PACE_GENERAL, may_take_care);
    if (trace->reach)
        reach_finish(trace->reach, &frame, trace);
    return stop == UNSPOOL_STOP_NO_REGISTERS ? frame.register_loss : stop;
}

static enum unspool_stop walk_sample(struct unspool_walker *walker,
                                     const struct unspool_space *space,
                                     const struct unspool_sample *sample, struct trace *trace,
                                     enum pace pace)
{
    struct unspool_space spare_space;
    struct unspool_sample spare_sample;
    space = space_argument(space, &spare_space);
    sample = sample_argument(sample, &spare_sample);
    if (!space || !sample)
        return UNSPOOL_STOP_BAD_ARGUMENT;
    const struct arch *arch = arch_by_id(sample->arch);
    if (!arch || !(sample->known_registers >> arch->sp & 1)) {
        if (trace->capacity)
            add_frame(trace, sample->event_ip ? sample->event_ip : sample->ip,
                      UNSPOOL_METHOD_SAMPLED, 0);
        return arch ? UNSPOOL_STOP_NO_REGISTERS : UNSPOOL_STOP_UNKNOWN_ARCH;
    }
    struct cache cache = cache_for(walker, space, arch);
    trace->wants_tail_calls = sample->wants_tail_calls && !sample->event_ip;
    if (!sample->event_ip)
        return walk_frames(&cache, sample, trace, pace, true);
    enum unspool_stop stop = precise_walk(&cache, sample, trace, pace);
    if (sample->wants_tail_calls)
        cache_insert_tail_calls(&cache, trace);
    return stop;
}

struct extras {
    uint64_t *stack_pointers;
    struct reach *reach;
    enum pace pace;
};

static enum unspool_stop walk_into(struct unspool_walker *walker, const struct unspool_space *space,
                                   const struct unspool_sample *sample, struct unspool_trace *given,
                                   struct extras extras)
{
    struct trace trace = {given->addresses, given->methods, given->capacity,
                          .stack_pointers = extras.stack_pointers, .reach = extras.reach};
    enum unspool_stop stop = walk_sample(walker, space, sample, &trace, extras.pace);
    given->count = trace.count;
    return stop;
}

enum unspool_stop unspool_walk(struct unspool_walker *walker, const struct unspool_space *space,
                               const struct unspool_sample *sample, struct unspool_trace *trace)
{
    return walk_into(walker, space, sample, trace, (struct extras){0});
}

enum unspool_stop unspool_walk_with_sp(struct unspool_walker *walker,
                                       const struct unspool_space *space,
                                       const struct unspool_sample *sample,
                                       struct unspool_trace *trace, uint64_t *stack_pointers)
{
    return walk_into(walker, space, sample, trace,
                     (struct extras){.stack_pointers = stack_pointers});
}

enum unspool_stop walk_with_reach(struct unspool_walker *walker, const struct unspool_space *space,
                                  const struct unspool_sample *sample, struct unspool_trace *trace,
                                  struct reach *reach)
{
    *reach = (struct reach){.frames_in_copy = SIZE_MAX};
    return walk_into(walker, space, sample, trace, (struct extras){.reach = reach});
}

enum unspool_stop walk_without_fast_path(struct unspool_walker *walker,
                                         const struct unspool_space *space,
                                         const struct unspool_sample *sample,
                                         struct unspool_trace *trace, uint64_t *stack_pointers)
{
    return walk_into(walker, space, sample, trace,
                     (struct extras){stack_pointers, .pace = PACE_GENERAL});
}

bool unspool_is_root(struct unspool_walker *walker, const struct unspool_space *space,
                     uint64_t address)
{
    struct unspool_space spare;
    space = space_argument(space, &spare);
    if (!space)
        return false;
    struct cache cache = cache_for(walker, space, NULL);
    struct pc return_address = {.value = address + 1};
    return rule_is_root(&cache_rule(&cache, cache_lookup(&cache, return_address))->rule);
}
