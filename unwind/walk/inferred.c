// SPDX-License-Identifier: LGPL-3.0-or-later
#include "inferred.h"

#include "calls.h"
#include "hidden_frames.h"
#include "unwind/frame/step.h"
#include "unwind/module/module.h"

// NO_INFO stands for every sign that the rule was wrong.
static enum unspool_stop step_and_check(const struct cache *cache, struct frame_state *frame,
                                        const struct rule *rule, uint32_t changed)
{
    enum unspool_stop stop = frame_step(frame, rule, changed);
    switch (stop) {
    case STOP_NONE:
        if (frame->pc.is_interrupted || cache_is_return_address(cache, frame->pc))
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
                                              bool has_module, enum frame_side side)
{
    const struct arch *arch = frame->arch;
    uint64_t sp = frame->registers[arch->sp], fp = frame->registers[arch->fp];
    if (!arch->frame_record)
        return UNSPOOL_STOP_NO_INFO;
    if (frame_knows(frame, arch->fp)) {
        bool is_above = fp >= sp || is_on_later_stack(&frame->memory, fp);
        if (!is_above || fp & (arch->word_size - 1) ||
            frame_may_hide_callers(cache, frame, has_module, side))
            return UNSPOOL_STOP_NO_INFO;
    }
    enum unspool_stop stop = step_and_check(cache, frame, arch->frame_record, 1U << arch->fp);
    // Nothing says where the other registers were saved, nor always where the frame ends.
    frame->known &= 1U << arch->fp | (uint32_t)arch->frame_record_gives_sp << arch->sp;
    return stop;
}

// A runtime that is known to keep frame pointers may share its process with another. So its frames
// are searched too, but only where the record leads back to compiled code, or out of the copy.
static enum unspool_stop follow_generated_frame_pointer(const struct cache *cache,
                                                        const struct frame_state *callee,
                                                        enum frame_side side,
                                                        struct frame_state *frame)
{
    enum unspool_stop stop = follow_frame_pointer(cache, frame, false, side);
    bool is_compiled = stop == STOP_NONE && has_cfi(cache, frame->pc);
    if (is_compiled && !can_call_generated_code(cache, frame->pc))
        return UNSPOOL_STOP_NO_INFO;
    bool is_cut = stop == UNSPOOL_STOP_COPY_TOO_SHORT || stop == UNSPOOL_STOP_PAGE_NOT_RESIDENT;
    if ((is_compiled || is_cut) && frame_knows(callee, callee->arch->sp) &&
        frame_hides_compiled_caller(cache, callee))
        return UNSPOOL_STOP_NO_INFO;
    return stop;
}

static enum unspool_stop step_once(const struct cache *cache, struct frame_state *frame,
                                   const struct rule *rule)
{
    return step_and_check(cache, frame, rule, rule_changed_registers(rule));
}

// Gives false, and sets `side` for the search of the stack, if the frame pointer should be tried.
static bool step_at_edge(const struct cache *cache, struct frame_state *frame,
                         const struct code *code, uint64_t address, enum frame_side *side,
                         enum unspool_stop *stop)
{
    const struct arch *arch = frame->arch;
    bool fp_is_sp =
        frame_knows(frame, arch->fp) && frame->registers[arch->fp] == frame->registers[arch->sp];
    struct rule rule;
    *side = arch_analyse_edge(arch, code, address, fp_is_sp, &rule);
    bool has_rule = *side == SIDE_OUTSIDE ||
                    (*side == SIDE_LEAVING && layout_is_known(frame->generated_frames));
    if (*side == SIDE_OUTSIDE || *side == SIDE_LEAVING)
        *side = SIDE_UNKNOWN;
    if (!has_rule)
        return false;
    struct frame_state caller = *frame;
    *stop = step_once(cache, &caller, &rule);
    if (*stop == UNSPOOL_STOP_NO_INFO)
        return false;
    if (rule.return_address.base != BASE_CFA)
        caller.known &= ~(1U << arch->sp);
    *frame = caller;
    return true;
}

static bool has_no_symbols(__attribute__((unused)) void *context,
                           __attribute__((unused)) uint64_t address,
                           __attribute__((unused)) uint64_t *start)
{
    return false;
}

// The way on to the function's return shows where its return address is. What precedes the address
// is left out, as so little code cannot show where the function starts.
static enum unspool_stop analyse_generated_code(const struct cache *cache,
                                                struct frame_state *frame, struct code code)
{
    const struct arch *arch = frame->arch;
    uint64_t start = frame->pc.value - (frame->pc.is_interrupted ? 0 : arch->longest_call);
    if (code_contains(&code, start))
        code = (struct code){start, code_from(&code, start), code.word_size};
    struct rule rule;
    if (!code_contains(&code, frame->pc.value) ||
        !arch_analyse(arch, &code, &(struct function_starts){has_no_symbols, NULL}, frame->pc,
                      &rule) ||
        !frame_knows(frame, rule.cfa.base) || rule_is_root(&rule))
        return UNSPOOL_STOP_NO_INFO;
    rule.method = UNSPOOL_METHOD_ANALYSIS;
    enum unspool_stop stop = step_once(cache, frame, &rule);
    return stop == STOP_NONE && !can_call_generated_code(cache, frame->pc) ? UNSPOOL_STOP_NO_INFO
                                                                           : stop;
}

static enum unspool_stop step_generated(const struct cache *cache, struct frame_state *frame)
{
    const struct arch *arch = frame->arch;
    enum unspool_frame_layout layout = frame->generated_frames;
    const struct rule *padding = NULL;
    if (layout == UNSPOOL_LAYOUT_PADDING_ONLY)
        padding = arch_padding_frame(arch, frame->registers[arch->sp]);
    if (padding)
        return step_once(cache, frame, padding);

    struct region piece = memory_find(&frame->memory, UNSPOOL_PIECE_CODE, frame->pc.value);
    struct code code = {piece.address, cursor_over(piece.bytes, piece.size), arch->word_size};
    enum frame_side side = SIDE_WITHIN;
    enum unspool_stop stop;
    if (frame->pc.is_interrupted &&
        step_at_edge(cache, frame, &code, frame->pc.value, &side, &stop))
        return stop;
    if (layout == UNSPOOL_LAYOUT_OPAQUE || layout == UNSPOOL_LAYOUT_PADDING_ONLY)
        return UNSPOOL_STOP_NO_INFO;
    const struct frame_state callee = *frame;
    stop = follow_generated_frame_pointer(cache, &callee, side, frame);
    if (stop != UNSPOOL_STOP_NO_INFO)
        return stop;
    *frame = callee;
    return analyse_generated_code(cache, frame, code);
}

static enum unspool_stop step_without_rule(const struct cache *cache, struct frame_state *frame)
{
    enum frame_side side = SIDE_WITHIN;
    uint64_t address;
    struct unspool_module *module =
        frame->pc.is_interrupted ? cache_locate(cache, frame->pc, &address) : NULL;
    enum unspool_stop stop;
    if (module && step_at_edge(cache, frame, module_code(module, address), address, &side, &stop))
        return stop;
    return follow_frame_pointer(cache, frame, true, side);
}

enum unspool_stop inferred_step(const struct cache *cache, struct frame_state *frame,
                                const struct cache_entry *entry)
{
    const struct cached_rule *cached = cache_rule(cache, entry);
    if (!entry->facts.has_module && cached->rule.kind == RULE_UNKNOWN)
        return step_generated(cache, frame);
    if (cached->rule.kind != RULE_UNKNOWN) {
        struct frame_state callee = *frame;
        enum unspool_stop stop =
            step_and_check(cache, frame, &cached->rule, cached->changed_registers);
        if (stop != UNSPOOL_STOP_NO_INFO)
            return stop;
        *frame = callee;
    }
    return step_without_rule(cache, frame);
}
