// SPDX-License-Identifier: LGPL-3.0-or-later
// The loop. It runs through cached quick rules for as long as it can, tracking only the stack and
// frame pointers, and takes a general step for anything else.
#include "walk.h"

#include "inferred.h"
#include "precise.h"
#include "step.h"

static inline uint64_t load_word(const uint8_t *bytes, size_t word_size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, word_size);
    return word;
}

// Decides nothing: at the first doubt it leaves the frame to the general step. Between one frame
// and the next lie just two dependent loads, of the entry and of the return address.
static inline __attribute__((always_inline)) void run_quick_rules(const struct cache *cache,
                                                                  struct frame *frame,
                                                                  struct unspool_trace *trace,
                                                                  size_t word_size)
{
    const struct arch *arch = frame->arch;
    const struct region stack = frame->stack;
    const struct unspool_trace out = *trace;
    const uint64_t tag = cache->tag, address_mask = arch->code_address_mask;
    struct cache_set *const return_sets = cache->walker->sets[false];
    struct cache_set *sets = cache->walker->sets[frame->pc.is_interrupted];
    struct pc pc = frame->pc;
    uint8_t method = frame->method;
    size_t count = out.count;
    // Both are offsets into the copy.
    uint64_t sp = frame->registers[arch->sp] - stack.address;
    uint64_t fp = frame->registers[arch->fp] - stack.address;

    while (count < out.capacity) {
        const struct cache_entry *entry = cache_peek(sets, tag, pc.value);
        if (!entry)
            break;
        const struct quick_rule *rule = &entry->quick;
        uint64_t base = rule->is_fp_based ? fp : sp, cfa = base + rule->cfa_offset;
        if (base < sp || cfa <= base || cfa > stack.size)
            break;
        uint64_t caller = load_word(stack.bytes + base + rule->return_offset, word_size);
        uint64_t saved_fp = load_word(stack.bytes + base + rule->fp_offset, word_size);
        fp = rule->restores_fp ? saved_fp - stack.address : fp;
        sp = cfa;
        out.addresses[count] = pc_lookup_address(pc);
        out.methods[count++] = method;
        method = rule->method;
        pc = (struct pc){caller & address_mask, false};
        sets = return_sets;
    }
    if (count == out.count)
        return;
    trace->count = count;
    frame->pc = pc;
    frame->method = method;
    frame->registers[arch->sp] = sp + stack.address;
    frame->registers[arch->fp] = fp + stack.address;
    frame->known = 1U << arch->sp | 1U << arch->fp;
    frame->has_skipped_registers = true;
}

static void take_fast_path(const struct cache *cache, struct frame *frame,
                           struct unspool_trace *trace)
{
    const struct arch *arch = frame->arch;
    if (!frame_knows(frame, arch->sp) || !frame_knows(frame, arch->fp) || frame->has_left_stack)
        return;
    if (arch->word_size == 8)
        run_quick_rules(cache, frame, trace, 8);
    else
        run_quick_rules(cache, frame, trace, 4);
}

// Adds the frame to the trace if it is a true one, and goes on to its caller.
static enum unspool_stop take_general_step(const struct cache *cache, struct frame *frame,
                                           struct unspool_trace *trace)
{
    struct cache_entry *entry = cache_lookup(cache, frame->pc);
    if (entry->verdict == VERDICT_UNMAPPED && trace->count > 0)
        return UNSPOOL_STOP_BAD_ADDRESS;
    if (trace->count == trace->capacity)
        return UNSPOOL_STOP_TOO_DEEP;
    trace->addresses[trace->count] = pc_lookup_address(frame->pc);
    trace->methods[trace->count++] = frame->method;

    const struct stored_rule *stored = cache_rule(cache, entry);
    const struct rule *rule = &stored->rule;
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
    return frame_step(frame, rule, stored->changed_registers);
}

static struct region stack_copy(const struct arch *arch, const void *bytes, uint64_t address,
                                uint64_t size)
{
    uint64_t room = arch->word_mask - address; // so that no address in the copy wraps around
    return (struct region){bytes, address, size < room ? size : room};
}

static void frame_init(struct frame *frame, const struct arch *arch,
                       const struct unspool_sample *sample)
{
    frame->arch = arch;
    frame->pc = (struct pc){sample->ip & arch->word_mask, true};
    frame->method = UNSPOOL_METHOD_SAMPLED;
    frame->has_skipped_registers = frame->has_left_stack = false;
    frame->stack_hit_limit = sample->stack_hit_limit;
    frame->known = sample->known_registers;
    memcpy(frame->registers, sample->registers, sizeof frame->registers);
    if (arch->word_size == 4)
        for (unsigned number = 0; number < UNSPOOL_REGISTER_COUNT; number++)
            frame->registers[number] &= arch->word_mask;
    frame->stack = stack_copy(arch, sample->stack, frame->registers[arch->sp], sample->stack_size);
    frame->other_stack = stack_copy(arch, sample->other_stack, sample->other_stack_address,
                                    sample->other_stack_size);
}

static enum unspool_stop walk(const struct cache *cache, const struct unspool_sample *sample,
                              struct unspool_trace *trace, bool has_fast_path)
{
    struct frame frame;
    frame_init(&frame, cache->arch, sample);
    trace->count = 0;
    enum unspool_stop stop;
    do {
        if (has_fast_path)
            take_fast_path(cache, &frame, trace);
        stop = take_general_step(cache, &frame, trace);
    } while (stop == STOP_NONE);
    if (stop == UNSPOOL_STOP_NO_REGISTERS && frame.has_skipped_registers)
        return walk(cache, sample, trace, false);
    return stop;
}

static enum unspool_stop walk_sample(struct unspool_walker *walker,
                                     const struct unspool_space *space,
                                     const struct unspool_sample *sample,
                                     struct unspool_trace *trace, bool has_fast_path)
{
    const struct arch *arch = arch_by_id(sample->arch);
    if (!arch || !(sample->known_registers >> arch->sp & 1)) {
        trace->count = trace->capacity > 0;
        if (trace->count) {
            trace->addresses[0] = sample->event_ip ? sample->event_ip : sample->ip;
            trace->methods[0] = UNSPOOL_METHOD_SAMPLED;
        }
        return arch ? UNSPOOL_STOP_NO_REGISTERS : UNSPOOL_STOP_UNKNOWN_ARCH;
    }
    struct cache cache = cache_for(walker, space, arch);
    enum unspool_stop stop = walk(&cache, sample, trace, has_fast_path);
    if (sample->event_ip && trace->count)
        return precise_correct(&cache, sample->event_ip, trace, stop);
    return stop;
}

enum unspool_stop unspool_walk(struct unspool_walker *walker, const struct unspool_space *space,
                               const struct unspool_sample *sample, struct unspool_trace *trace)
{
    return walk_sample(walker, space, sample, trace, true);
}

enum unspool_stop walk_without_fast_path(struct unspool_walker *walker,
                                         const struct unspool_space *space,
                                         const struct unspool_sample *sample,
                                         struct unspool_trace *trace)
{
    return walk_sample(walker, space, sample, trace, false);
}

bool unspool_is_root(struct unspool_walker *walker, const struct unspool_space *space,
                     uint64_t address)
{
    struct cache cache = cache_for(walker, space, NULL);
    struct pc return_address = {.value = address + 1};
    return rule_is_root(&cache_rule(&cache, cache_lookup(&cache, return_address))->rule);
}
