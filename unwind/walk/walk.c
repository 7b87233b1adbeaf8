// SPDX-License-Identifier: LGPL-3.0-or-later
// The loop: the fast path for as long as it will go, and then a general step.
#include "walk.h"

#include "arguments.h"
#include "fast_path.h"
#include "inferred.h"
#include "precise.h"
#include "unwind/frame/step.h"
#include "unwind/quirks/quirks.h"

static bool is_possible_call(const void *cache, uint64_t callee, struct pc caller)
{
    return cache_is_possible_call(cache, callee, caller);
}

// `rule` has failed at `callee` for the reason `stop`. Sets `frame` if a quirk finds the caller.
static enum unspool_stop ask_quirks(const struct cache *cache, const struct frame_state *callee,
                                    const struct rule *rule, enum unspool_stop stop,
                                    struct frame_state *frame)
{
    if (!quirks_can_rescue(stop))
        return stop;
    const struct dead_end end = {callee, *rule, stop, is_possible_call, cache};
    return quirks_rescue(&end, frame) ? STOP_NONE : stop;
}

static enum unspool_stop step_by_table(const struct cache *cache, struct frame_state *frame,
                                       const struct cached_rule *cached)
{
    const struct rule *rule = &cached->rule;
    bool is_cfi_call = rule->kind == RULE_CALL && rule->method == UNSPOOL_METHOD_CFI;
    if (!is_cfi_call && rule->kind != RULE_UNSAFE)
        return frame_step(frame, rule, cached->changed_registers);
    const struct frame_state callee = *frame;
    enum unspool_stop stop =
        is_cfi_call ? frame_step(frame, rule, cached->changed_registers) : rule->stop;
    if (stop != STOP_NONE)
        return ask_quirks(cache, &callee, rule, stop, frame);
    if (cache_lookup(cache, frame->pc)->verdict != VERDICT_UNMAPPED)
        return STOP_NONE;
    *frame = callee;
    return inferred_step_despite_cfi(cache, frame);
}

static void add_frame(struct trace *trace, uint64_t address, enum unspool_method method,
                      uint64_t sp)
{
    if (trace->stack_pointers)
        trace->stack_pointers[trace->count] = sp;
    trace->addresses[trace->count] = address;
    trace->methods[trace->count++] = method;
}

// Adds the frame to the trace if it is a true one, and goes on to its caller.
static enum unspool_stop take_general_step(const struct cache *cache, struct frame_state *frame,
                                           struct trace *trace)
{
    struct cache_entry *entry = cache_lookup(cache, frame->pc);
    if (entry->verdict == VERDICT_UNMAPPED && trace->count > 0)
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
    if (rule->kind == RULE_STOP)
        return rule->stop;
    if (rule_is_inferred(rule) || !frame_knows(frame, frame->arch->sp))
        return inferred_step(cache, frame, entry);
    return step_by_table(cache, frame, cached);
}

static void frame_init(struct frame_state *frame, const struct arch *arch,
                       const struct unspool_sample *sample)
{
    frame->arch = arch;
    frame->pc = (struct pc){sample->ip & arch->word_mask, true};
    frame->method = UNSPOOL_METHOD_SAMPLED;
    frame->has_skipped_registers = frame->has_left_stack = false;
    frame->register_loss = UNSPOOL_STOP_NO_REGISTERS;
    frame->generated_frames = sample->generated_frames;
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

static enum unspool_stop walk(const struct cache *cache, const struct unspool_sample *sample,
                              struct trace *trace, bool has_fast_path)
{
    struct frame_state frame;
    frame_init(&frame, cache->arch, sample);
    trace->count = 0;
    enum unspool_stop stop;
    do {
        if (has_fast_path)
            fast_path_run(cache, &frame, trace);
        stop = take_general_step(cache, &frame, trace);
    } while (stop == STOP_NONE);
    // General steps might have known the register, or had a second opinion on the address.
    if (frame.has_skipped_registers &&
        (stop == UNSPOOL_STOP_NO_REGISTERS || stop == UNSPOOL_STOP_BAD_ADDRESS))
        return walk(cache, sample, trace, false);
    return stop == UNSPOOL_STOP_NO_REGISTERS ? frame.register_loss : stop;
}

static enum unspool_stop walk_sample(struct unspool_walker *walker,
                                     const struct unspool_space *space,
                                     const struct unspool_sample *sample, struct trace *trace,
                                     bool has_fast_path)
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
    enum unspool_stop stop = walk(&cache, sample, trace, has_fast_path);
    if (sample->event_ip && trace->count)
        return precise_correct(&cache, sample->event_ip, trace, stop);
    return stop;
}

static enum unspool_stop walk_into(struct unspool_walker *walker, const struct unspool_space *space,
                                   const struct unspool_sample *sample, struct unspool_trace *given,
                                   uint64_t *stack_pointers, bool has_fast_path)
{
    struct trace trace = {given->addresses, given->methods, given->capacity, 0, stack_pointers};
    enum unspool_stop stop = walk_sample(walker, space, sample, &trace, has_fast_path);
    given->count = trace.count;
    return stop;
}

enum unspool_stop unspool_walk(struct unspool_walker *walker, const struct unspool_space *space,
                               const struct unspool_sample *sample, struct unspool_trace *trace)
{
    return walk_into(walker, space, sample, trace, NULL, true);
}

enum unspool_stop unspool_walk_with_sp(struct unspool_walker *walker,
                                       const struct unspool_space *space,
                                       const struct unspool_sample *sample,
                                       struct unspool_trace *trace, uint64_t *stack_pointers)
{
    return walk_into(walker, space, sample, trace, stack_pointers, true);
}

enum unspool_stop walk_without_fast_path(struct unspool_walker *walker,
                                         const struct unspool_space *space,
                                         const struct unspool_sample *sample,
                                         struct unspool_trace *trace, uint64_t *stack_pointers)
{
    return walk_into(walker, space, sample, trace, stack_pointers, false);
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
