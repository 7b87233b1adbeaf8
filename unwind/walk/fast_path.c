// SPDX-License-Identifier: LGPL-3.0-or-later
#include "fast_path.h"

#include "calls.h"
#include "skipped_register.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(condition, 0)

// Addresses on the stack are those in our copy, which are the thread's own plus `shift`.
struct runner {
    struct unspool_walker *walker;
    struct cache_set *sets;
    uint32_t *frame_ends; // of the trail; one register, where the trail and an offset take two
    uint64_t tag;
    uint64_t shift, end;
    uint64_t sp;
    uint64_t fp_slot; // few frames need the frame pointer, and loading it often misses the cache
    struct pc pc;
    uint8_t method;
    struct site_facts callee; // of the last frame
    const struct frame_state *frame;
};

// The loop is compiled once for each of these, since constants make it tighter.
struct variant {
    size_t word_size;
    uint64_t code_address_mask;
    bool gives_sp;
};

static ALWAYS_INLINE uint64_t load_word(uint64_t address, size_t word_size)
{
    uint64_t word = 0;
    memcpy(&word, (const void *)(uintptr_t)address, word_size);
    return word;
}

static ALWAYS_INLINE uint64_t frame_pointer(const struct runner *runner, struct variant variant)
{
    return load_word(runner->fp_slot, variant.word_size) + runner->shift;
}

// False unless the rule can be followed within the copy.
static ALWAYS_INLINE bool find_base(const struct runner *runner, const struct quick_rule *rule,
                                    uint64_t *base, struct variant variant)
{
    *base = runner->sp;
    if (UNLIKELY(rule->is_fp_based)) {
        *base = frame_pointer(runner, variant);
        if (*base < runner->sp || *base > runner->end)
            return false;
    }
    return rule->cfa_offset && *base + rule->cfa_offset <= runner->end;
}

static ALWAYS_INLINE void step(struct runner *runner, const struct quick_rule *rule, uint64_t base,
                               struct variant variant)
{
    // Whether a function saves the frame pointer is hard to predict, so do not branch on it.
    runner->fp_slot ^= (runner->fp_slot ^ (base + rule->fp_offset)) & -(uint64_t)rule->restores_fp;
    runner->sp = base + rule->cfa_offset;
    uint64_t pc = load_word(base + rule->return_offset, variant.word_size);
    runner->pc = (struct pc){pc & variant.code_address_mask, false};
    runner->method = rule->method;
}

static ALWAYS_INLINE void add(const struct runner *runner, struct trace *trace, uint64_t address,
                              uint8_t method, uint64_t sp, struct variant variant)
{
    trace->addresses[trace->count] = address;
    trace->methods[trace->count] = method;
    if (variant.gives_sp)
        trace->stack_pointers[trace->count] = sp;
    runner->frame_ends[trace->count++ % TRAIL_LENGTH] = runner->sp;
}

// Where the destination of a call is kept: in the caller's frame, or in the callee's if that has
// saved the register. 0 if it is not there, or lies below the copy.
static ALWAYS_INLINE uint64_t find_pointer_slot(const struct runner *runner,
                                                struct site_facts facts, struct variant variant)
{
    if (facts.entered & ID_SPILLED) {
        uint64_t slot = spill_address(
            facts, runner->sp, facts.entered & ID_FROM_FP ? frame_pointer(runner, variant) : 0);
        return slot < runner->sp ? 0 : slot;
    }
    const struct rule *rule = &runner->walker->rule_cache.rules[runner->callee.rule].rule;
    const struct location *saved = &rule->registers[(uint8_t)facts.entered];
    uint64_t slot = runner->sp + saved->offset;
    bool is_copied = slot >= (uintptr_t)runner->frame->memory.stack.bytes;
    return is_saved_in_frame(saved) && is_copied && !runner->frame->has_inferred_step ? slot : 0;
}

// False unless the call is known to lead to the last frame, and the trace has room for the way.
static ALWAYS_INLINE bool add_tail_calls(const struct runner *runner, struct trace *trace,
                                         struct site_facts facts, struct variant variant)
{
    if (was_found_plain(runner->walker, facts, runner->callee.function) ||
        (is_indirect_call(facts) && !trace->wants_tail_calls))
        return true;
    uint64_t pointer = 0;
    if (facts.entered & (ID_SPILLED | ID_IN_REGISTER)) {
        uint64_t slot = find_pointer_slot(runner, facts, variant);
        if (!slot || slot > runner->end - variant.word_size)
            return false;
        pointer = load_word(slot, variant.word_size);
    }
    const struct checked_call *call =
        checked_call_slot(runner->walker, runner->tag, runner->pc.value, runner->callee.function);
    if (!checked_call_is(call, runner->tag, runner->pc.value, runner->callee.function, pointer) ||
        !call->path.is_possible || call->path.count >= trace->capacity - trace->count)
        return false;
    for (unsigned i = 0; i < call->path.count && trace->wants_tail_calls; i++)
        add(runner, trace, call->path.tail_calls[i], UNSPOOL_METHOD_TAIL_CALL, 0, variant);
    return true;
}

// From one frame to the next there are just two dependent loads: the entry and the return address.
static ALWAYS_INLINE bool add_and_step(struct runner *runner, struct trace *trace, bool is_first,
                                       struct variant variant)
{
    const struct cache_entry *entry = cache_peek(runner->sets, runner->tag, runner->pc.value);
    uint64_t base;
    if (UNLIKELY(!entry || trace->count == trace->capacity ||
                 !find_base(runner, &entry->quick, &base, variant)))
        return false;
    if (UNLIKELY(!is_first && !is_plain_call(entry->facts, runner->callee.function)) &&
        !add_tail_calls(runner, trace, entry->facts, variant))
        return false;
    runner->callee = entry->facts;
    uint64_t address = pc_lookup_address(runner->pc), sp = runner->sp - runner->shift;
    uint8_t method = runner->method;
    step(runner, &entry->quick, base, variant);
    add(runner, trace, address, method, sp, variant);
    return true;
}

static ALWAYS_INLINE void run(const struct cache *cache, struct frame_state *frame,
                              struct trace *trace, struct variant variant)
{
    const struct arch *arch = frame->arch;
    uint64_t start = (uintptr_t)frame->memory.stack.bytes,
             shift = start - frame->memory.stack.address;
    struct trail *trail = walker_trail(cache->walker, frame->memory.stack.address);
    struct runner runner = {
        .walker = cache->walker,
        .sets = cache->walker->sets[frame->pc.is_interrupted],
        .frame_ends = trail->frame_ends,
        .tag = cache->tag,
        .shift = shift,
        .end = start + frame->memory.stack.size,
        .sp = frame->registers[arch->sp] + shift,
        .fp_slot = (uintptr_t)&frame->registers[arch->fp],
        .pc = frame->pc,
        .method = frame->method,
        .frame = frame,
    };
    struct trace local = *trace; // so that it stays in registers
    if (!add_and_step(&runner, &local, true, variant))
        return;
    runner.sets = cache->walker->sets[false];
    while (add_and_step(&runner, &local, false, variant))
        continue;

    trail->length = local.count < TRAIL_LENGTH ? local.count : TRAIL_LENGTH;
    trail->shift = shift;
    trace->count = local.count;
    frame->pc = runner.pc;
    frame->method = runner.method;
    frame->registers[arch->sp] = runner.sp - shift;
    frame->registers[arch->fp] = frame_pointer(&runner, variant) - shift;
    frame->known = 1U << arch->sp | 1U << arch->fp;
    frame->has_skipped_registers = true;
}

// A function of its own, so that these loops take no registers from the one that most walks run.
static __attribute__((noinline)) void
run_rarer_variant(const struct cache *cache, struct frame_state *frame, struct trace *trace)
{
    uint64_t mask = frame->arch->code_address_mask;
    bool gives_sp = trace->stack_pointers;
    if (frame->arch->word_size == 4)
        run(cache, frame, trace, (struct variant){4, mask, gives_sp});
    else if (gives_sp)
        run(cache, frame, trace, (struct variant){8, mask, true});
    else
        run(cache, frame, trace, (struct variant){8, mask, false});
}

void fast_path_run(const struct cache *cache, struct frame_state *frame, struct trace *trace)
{
    const struct arch *arch = frame->arch;
    uint32_t needed = 1U << arch->sp | 1U << arch->fp;
    if ((frame->known & needed) != needed || frame->has_left_stack ||
        !region_contains(&frame->memory.stack, frame->registers[arch->sp]))
        return;
    if (UNLIKELY(arch->code_address_mask != UINT64_MAX || trace->stack_pointers))
        run_rarer_variant(cache, frame, trace);
    else
        run(cache, frame, trace, (struct variant){8, UINT64_MAX, false});
}
