// SPDX-License-Identifier: LGPL-3.0-or-later
#include "inferred.h"

#include "unwind/frame/step.h"

enum {
    SEARCHED_WORDS = 512
};

static bool has_cfi(const struct cache *cache, struct pc pc)
{
    const struct rule *rule = &cache_rule(cache, cache_lookup(cache, pc))->rule;
    return rule->kind == RULE_CALL && rule->method == UNSPOOL_METHOD_CFI;
}

static bool can_call_generated_code(const struct cache *cache, struct pc caller)
{
    const uint64_t in_no_file = 0; // one address stands for all, so the answer stays cached
    return cache_is_possible_call(cache, in_no_file, caller);
}

// Code that keeps no frame pointer often leaves an ancestor's in place. That record is sound, but
// to follow it would drop the frames in between without a word. Their return addresses give them
// away. A stale one can only make us stop.
static bool hides_frames(const struct cache *cache, const struct sample_memory *memory, uint64_t sp,
                         uint64_t fp, bool is_generated)
{
    const struct arch *arch = cache->arch;
    uint64_t address = sp, word;
    for (unsigned count = 0; address < fp && count < SEARCHED_WORDS; count++) {
        if (memory_read(memory, address, arch->word_size, &word) != STOP_NONE)
            break;
        address += arch->word_size;
        struct pc pc = {word & arch->code_address_mask, false};
        struct cache_entry *entry = cache_lookup(cache, pc);
        if (cache_rule(cache, entry)->rule.kind == RULE_CALL &&
            cache_is_return_address(cache, entry) &&
            (!is_generated || (has_cfi(cache, pc) && can_call_generated_code(cache, pc))))
            return true;
    }
    return false;
}

// NO_INFO stands for every sign that the rule was wrong.
static enum unspool_stop step_and_check(const struct cache *cache, struct frame_state *frame,
                                        const struct rule *rule, uint32_t changed)
{
    enum unspool_stop stop = frame_step(frame, rule, changed);
    switch (stop) {
    case STOP_NONE:
        if (frame->pc.is_interrupted ||
            cache_is_return_address(cache, cache_lookup(cache, frame->pc)))
            return STOP_NONE;
        return UNSPOOL_STOP_NO_INFO;
    case UNSPOOL_STOP_NO_REGISTERS:
        return frame->has_skipped_registers ? stop : UNSPOOL_STOP_NO_INFO;
    case UNSPOOL_STOP_OTHER_STACK:
    case UNSPOOL_STOP_RED_ZONE:
    case UNSPOOL_STOP_BAD_ADDRESS:
        return UNSPOOL_STOP_NO_INFO;
    default:
        return stop;
    }
}

static bool is_on_later_stack(const struct sample_memory *memory, uint64_t address)
{
    return !region_contains(&memory->stack, address) &&
           memory_find(memory, UNSPOOL_PIECE_STACK, address).size;
}

static enum unspool_stop follow_frame_pointer(const struct cache *cache, struct frame_state *frame,
                                              bool has_module)
{
    const struct arch *arch = frame->arch;
    uint64_t sp = frame->registers[arch->sp], fp = frame->registers[arch->fp];
    bool knows_sp = frame_knows(frame, arch->sp);
    const struct sample_memory memory = frame->memory; // the step may leave this piece of it
    if (!arch->frame_record ||
        (!has_module && frame->generated_frames != UNSPOOL_LAYOUT_FRAME_POINTER))
        return UNSPOOL_STOP_NO_INFO;
    if (frame_knows(frame, arch->fp)) {
        bool is_above = fp >= sp || is_on_later_stack(&frame->memory, fp);
        if (!is_above || fp & (arch->word_size - 1) ||
            (has_module && hides_frames(cache, &memory, sp, fp, false)))
            return UNSPOOL_STOP_NO_INFO;
    }
    enum unspool_stop stop = step_and_check(cache, frame, arch->frame_record, 1U << arch->fp);
    // Nothing says where the other registers were saved, nor always where the frame ends.
    frame->known &= 1U << arch->fp | (uint32_t)arch->frame_record_gives_sp << arch->sp;
    if (has_module)
        return stop;
    // Generated frames are many and hold stale words, so the search is made only where the record
    // leads back to compiled code, or out of the copy.
    bool is_compiled = stop == STOP_NONE && has_cfi(cache, frame->pc);
    if (is_compiled && !can_call_generated_code(cache, frame->pc))
        return UNSPOOL_STOP_NO_INFO;
    bool is_cut = stop == UNSPOOL_STOP_COPY_TOO_SHORT || stop == UNSPOOL_STOP_PAGE_NOT_RESIDENT;
    if ((is_compiled || is_cut) && knows_sp && hides_frames(cache, &memory, sp, fp, true))
        return UNSPOOL_STOP_NO_INFO;
    return stop;
}

// For generated code, where it is known that the frame pointer is not the frame's own.
static bool find_generated_rule(const struct frame_state *frame, struct rule *rule)
{
    const struct arch *arch = frame->arch;
    const struct rule *padding = NULL;
    if (frame->generated_frames == UNSPOOL_LAYOUT_PADDING_ONLY)
        padding = arch_padding_frame(arch, frame->registers[arch->sp]);
    if (padding) {
        *rule = *padding;
        return true;
    }
    if (frame->method != UNSPOOL_METHOD_SAMPLED) // a call is made from within the frame
        return false;
    struct region piece = memory_find(&frame->memory, UNSPOOL_PIECE_CODE, frame->pc.value);
    struct code code = {piece.address, cursor_over(piece.bytes, piece.size), arch->word_size};
    bool fp_is_sp =
        frame_knows(frame, arch->fp) && frame->registers[arch->fp] == frame->registers[arch->sp];
    return arch_analyse_edge(arch, &code, frame->pc.value, fp_is_sp, rule) == SIDE_OUTSIDE;
}

enum unspool_stop inferred_step(const struct cache *cache, struct frame_state *frame,
                                const struct cache_entry *entry)
{
    const struct cached_rule *cached = cache_rule(cache, entry);
    bool has_module = entry->has_module;
    struct rule rule;
    if (!has_module && find_generated_rule(frame, &rule))
        return step_and_check(cache, frame, &rule, rule_changed_registers(&rule));
    if (cached->rule.kind != RULE_UNKNOWN) {
        struct frame_state callee = *frame;
        enum unspool_stop stop =
            step_and_check(cache, frame, &cached->rule, cached->changed_registers);
        if (stop != UNSPOOL_STOP_NO_INFO)
            return stop;
        *frame = callee;
    }
    return follow_frame_pointer(cache, frame, has_module);
}

enum unspool_stop inferred_step_despite_cfi(const struct cache *cache, struct frame_state *frame)
{
    const struct cached_rule *cached = cache_analyse(cache, frame->pc);
    if (cached->rule.kind != RULE_CALL)
        return UNSPOOL_STOP_BAD_ADDRESS;
    enum unspool_stop stop = step_and_check(cache, frame, &cached->rule, cached->changed_registers);
    return stop == STOP_NONE || stop == UNSPOOL_STOP_NO_REGISTERS ? stop : UNSPOOL_STOP_BAD_ADDRESS;
}
