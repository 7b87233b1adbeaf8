// SPDX-License-Identifier: LGPL-3.0-or-later
#include "generated_step.h"

#include "checked_step.h"
#include "generated_code.h"
#include "generated_rules.h"
#include "hidden_frames.h"
#include "lent_frame.h"
#include "unwind/quirks/quirks.h"

static bool is_in_file(const struct cache *cache, const struct frame_state *frame)
{
    return cache_lookup(cache, frame->pc)->facts.has_module;
}

// Whether the frame is just after a call that can lead to generated code, as far as can be seen.
static bool follows_call_out(const struct cache *cache, const struct frame_state *frame)
{
    if (is_in_file(cache, frame))
        return can_call_generated_code(cache, frame->pc);
    struct generated_view view;
    generated_view_init(&view, frame);
    return arch_follows_call(frame->arch, &view.code, frame->pc.value) ||
           !code_contains(&view.code, pc_lookup_address(frame->pc));
}

// Whether a frame that a rule of generated code has led to can be a caller. An interpreter's return
// addresses follow no call.
static bool holds_up(const struct cache *cache, const struct frame_state *frame)
{
    struct generated_rule found;
    return follows_call_out(cache, frame) ||
           (!is_in_file(cache, frame) && generated_find_rule(cache, frame, &found));
}

// Whether the frame can end at `end`, as far as its rule shows.
static bool may_end_at(const struct cache *cache, const struct frame_state *frame, uint64_t end)
{
    struct generated_rule found;
    if (is_in_file(cache, frame))
        found.rule = cache_rule(cache, cache_lookup(cache, frame->pc))->rule;
    else if (!generated_find_rule(cache, frame, &found))
        return true;
    const struct location *cfa = &found.rule.cfa;
    return found.rule.kind != RULE_CALL || cfa->kind != LOCATION_VALUE ||
           cfa->base != frame->arch->sp || frame->registers[cfa->base] + cfa->offset == end;
}

// For a step by code that may be newer than the sample. Whether it has passed over words that can
// be the return addresses of the first and the last of some frames between the two.
static bool passes_a_caller(const struct cache *cache, const struct frame_state *callee,
                            const struct frame_state *caller)
{
    const struct arch *arch = callee->arch;
    // The known runtimes keep their code for long after it has last run.
    if (layout_is_known(callee->generated_frames))
        return false;
    struct frame_state other = *callee;
    uint64_t *sp = &other.registers[arch->sp], end = caller->registers[arch->sp], word;
    bool has_first = false;
    while (*sp + arch->word_size < end && frame_read_word(callee, *sp, &word) == STOP_NONE) {
        *sp += arch->word_size;
        other.pc = (struct pc){word & arch->code_address_mask, false};
        if (!is_in_code(cache, other.pc) || !cache_is_return_address(cache, other.pc))
            continue;
        bool calls_out = follows_call_out(cache, &other);
        has_first |= calls_out;
        if (has_first && (calls_out || is_in_file(cache, &other)) && may_end_at(cache, &other, end))
            return true;
    }
    return false;
}

// Leaves the frame alone if it gives NO_INFO.
static enum unspool_stop try_rule(const struct cache *cache, struct frame_state *frame,
                                  const struct rule *rule)
{
    struct frame_state caller = *frame;
    enum unspool_stop stop = step_once(cache, &caller, rule);
    if (stop == UNSPOOL_STOP_NO_INFO || (stop == STOP_NONE && !holds_up(cache, &caller)))
        return UNSPOOL_STOP_NO_INFO;
    *frame = caller;
    return stop;
}

// Whether this is a caller that may have called an interpreter, and whose rule counts from its
// stack pointer. That does not lie just above the interpreter's return address.
static bool needs_exact_sp(const struct cache *cache, const struct frame_state *caller,
                           struct generated_rule *found)
{
    return layout_saves_fp(caller->generated_frames) && !is_in_file(cache, caller) &&
           generated_find_rule(cache, caller, found) && found->rule.kind == RULE_CALL &&
           found->rule.cfa.base == caller->arch->sp;
}

static void set_sp(struct frame_state *frame, uint64_t sp)
{
    frame->registers[frame->arch->sp] = sp;
    frame->known |= 1U << frame->arch->sp;
}

static bool leads_on(const struct cache *cache, struct frame_state frame, const struct rule *rule,
                     uint64_t sp)
{
    set_sp(&frame, sp);
    return try_rule(cache, &frame, rule) != UNSPOOL_STOP_NO_INFO;
}

static void find_sp_beneath_record(const struct cache *cache, const struct frame_state *callee,
                                   struct frame_state *caller)
{
    struct generated_rule its;
    uint64_t sp;
    enum unspool_stop stop = quirks_find_callers_sp(callee, &sp);
    if (stop == UNSPOOL_STOP_NO_INFO || !needs_exact_sp(cache, caller, &its))
        return;
    caller->known &= ~(1U << caller->arch->sp);
    if (stop == STOP_NONE && leads_on(cache, *caller, &its.rule, sp))
        set_sp(caller, sp);
}

// On the way into an interpreter, the return address is moved down the stack, and the caller's
// stack pointer is in some register. It is known if only one value lets the caller's rule work.
static void find_sp_in_registers(const struct cache *cache, const struct frame_state *sampled,
                                 struct frame_state *caller)
{
    const struct arch *arch = sampled->arch;
    struct generated_rule its;
    if (!needs_exact_sp(cache, caller, &its))
        return;
    uint64_t lowest = caller->registers[arch->sp];
    uint64_t found = leads_on(cache, *caller, &its.rule, lowest) ? lowest : 0;
    caller->known &= ~(1U << arch->sp);
    for (uint32_t rest = sampled->known & ~(1U << arch->fp); rest; rest &= rest - 1) {
        uint64_t sp = sampled->registers[__builtin_ctz(rest)];
        if (sp <= lowest || sp == found || !memory_is_on_stack(&caller->memory, sp) ||
            !leads_on(cache, *caller, &its.rule, sp))
            continue;
        if (found)
            return;
        found = sp;
    }
    if (found)
        set_sp(caller, found);
}

// Leaves the frame alone if it gives NO_INFO.
static enum unspool_stop step_by_rule(const struct cache *cache, struct frame_state *frame)
{
    const struct arch *arch = frame->arch;
    struct generated_rule found;
    const struct rule *rule = &found.rule;
    if (!generated_find_rule(cache, frame, &found) ||
        (rule->cfa.base == arch->sp && !frame_knows(frame, arch->sp)))
        return UNSPOOL_STOP_NO_INFO;
    if (rule_is_jump(rule))
        return step_to_lender(cache, frame, rule);
    const struct frame_state callee = *frame;
    enum unspool_stop stop = try_rule(cache, frame, rule);
    if (stop == STOP_NONE && found.may_be_newer && passes_a_caller(cache, &callee, frame)) {
        *frame = callee;
        return UNSPOOL_STOP_NO_INFO;
    }
    if (stop == STOP_NONE && rule->method == UNSPOOL_METHOD_FRAME_POINTER) {
        frame->known &= 1U << arch->fp | 1U << arch->sp;
        find_sp_beneath_record(cache, &callee, frame);
    }
    return stop;
}

// A runtime that is known to keep frame pointers may share its process with another. So its frames
// are searched too, but only where the record leads back to compiled code, or out of the copy.
static enum unspool_stop follow_record(const struct cache *cache, const struct frame_state *callee,
                                       enum frame_side side, struct frame_state *frame)
{
    enum unspool_stop stop = follow_frame_pointer(cache, frame, false, side);
    bool is_compiled = stop == STOP_NONE && has_cfi(cache, frame->pc);
    if (is_compiled && !can_call_generated_code(cache, frame->pc))
        return UNSPOOL_STOP_NO_INFO;
    bool is_cut = stop == UNSPOOL_STOP_COPY_TOO_SHORT || stop == UNSPOOL_STOP_PAGE_NOT_RESIDENT;
    if ((is_compiled || is_cut) && frame_knows(callee, callee->arch->sp) &&
        frame_hides_compiled_caller(cache, callee))
        return UNSPOOL_STOP_NO_INFO;
    if (stop == STOP_NONE)
        find_sp_beneath_record(cache, callee, frame);
    return stop;
}

// Leaves the frame alone if it gives NO_INFO.
static enum unspool_stop step_by_record(const struct cache *cache, struct frame_state *frame)
{
    enum unspool_frame_layout layout = frame->generated_frames;
    const struct frame_state callee = *frame;
    enum frame_side side = SIDE_WITHIN;
    enum unspool_stop stop = UNSPOOL_STOP_NO_INFO;
    struct generated_view view;
    generated_view_init(&view, &callee);
    if (frame->pc.is_interrupted &&
        step_at_edge(cache, frame, &view.code, frame->pc.value, &side, &stop)) {
        if (stop != STOP_NONE || layout == UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER)
            return stop;
        if (holds_up(cache, frame) &&
            !(generated_view_may_be_newer(&view) && passes_a_caller(cache, &callee, frame))) {
            find_sp_in_registers(cache, &callee, frame);
            return stop;
        }
        *frame = callee;
    }
    if (layout == UNSPOOL_LAYOUT_OPAQUE || layout == UNSPOOL_LAYOUT_PADDING_ONLY)
        return UNSPOOL_STOP_NO_INFO;
    stop = follow_record(cache, &callee, side, frame);
    if (stop == UNSPOOL_STOP_NO_INFO)
        *frame = callee;
    return stop;
}

enum unspool_stop generated_step(const struct cache *cache, struct frame_state *frame)
{
    const struct arch *arch = frame->arch;
    const struct rule *padding = NULL;
    if (frame->generated_frames == UNSPOOL_LAYOUT_PADDING_ONLY)
        padding = arch_padding_frame(arch, frame->registers[arch->sp]);
    if (padding)
        return step_once(cache, frame, padding);
    // Where every function has a frame record, the callers' code need not be read.
    bool has_record = frame->generated_frames == UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER;
    enum unspool_stop stop = (has_record ? step_by_record : step_by_rule)(cache, frame);
    if (stop != UNSPOOL_STOP_NO_INFO)
        return stop;
    return (has_record ? step_by_rule : step_by_record)(cache, frame);
}
