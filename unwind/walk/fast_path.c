// SPDX-License-Identifier: LGPL-3.0-or-later
#include "fast_path.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(condition, 0)

// Addresses on the stack are those in our copy, which are the thread's own plus `shift`.
struct runner {
    struct cache_set *sets;
    uint32_t *frame_ends; // of the trail; one register, where the trail and an offset take two
    uint64_t tag;
    uint64_t shift, end;
    uint64_t sp, fp;
    struct pc pc;
    uint8_t method;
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

// From one frame to the next there are just two dependent loads: the entry and the return address.
static ALWAYS_INLINE bool step(struct runner *runner, size_t word_size, uint64_t code_address_mask)
{
    const struct cache_entry *entry = cache_peek(runner->sets, runner->tag, runner->pc.value);
    if (UNLIKELY(!entry || !entry->quick.cfa_offset))
        return false;
    const struct quick_rule *rule = &entry->quick;
    uint64_t base = runner->sp;
    if (UNLIKELY(rule->is_fp_based)) {
        if (runner->fp < runner->sp || runner->fp > runner->end)
            return false;
        base = runner->fp;
    }
    if (UNLIKELY(base + rule->cfa_offset > runner->end))
        return false;
    // Whether a function saves the frame pointer is hard to predict, so do not branch on it.
    uint64_t saved_fp = load_word(base + rule->fp_offset, word_size) + runner->shift;
    runner->fp ^= (runner->fp ^ saved_fp) & -(uint64_t)rule->restores_fp;
    runner->sp = base + rule->cfa_offset;
    runner->pc =
        (struct pc){load_word(base + rule->return_offset, word_size) & code_address_mask, false};
    runner->method = rule->method;
    return true;
}

static ALWAYS_INLINE bool add_and_step(struct runner *runner, struct trace *trace,
                                       struct variant variant)
{
    if (UNLIKELY(trace->count == trace->capacity))
        return false;
    trace->addresses[trace->count] = pc_lookup_address(runner->pc);
    trace->methods[trace->count] = runner->method;
    if (variant.gives_sp)
        trace->stack_pointers[trace->count] = runner->sp - runner->shift;
    if (!step(runner, variant.word_size, variant.code_address_mask))
        return false;
    runner->frame_ends[trace->count++ % TRAIL_LENGTH] = runner->sp;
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
        .sets = cache->walker->sets[frame->pc.is_interrupted],
        .frame_ends = trail->frame_ends,
        .tag = cache->tag,
        .shift = shift,
        .end = start + frame->memory.stack.size,
        .sp = frame->registers[arch->sp] + shift,
        .fp = frame->registers[arch->fp] + shift,
        .pc = frame->pc,
        .method = frame->method,
    };
    struct trace local = *trace; // so that it stays in registers
    if (!add_and_step(&runner, &local, variant))
        return;
    runner.sets = cache->walker->sets[false];
    while (add_and_step(&runner, &local, variant))
        continue;

    trail->length = local.count < TRAIL_LENGTH ? local.count : TRAIL_LENGTH;
    trail->shift = shift;
    trace->count = local.count;
    frame->pc = runner.pc;
    frame->method = runner.method;
    frame->registers[arch->sp] = runner.sp - shift;
    frame->registers[arch->fp] = runner.fp - shift;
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
