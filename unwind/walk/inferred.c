// SPDX-License-Identifier: LGPL-3.0-or-later
#include "inferred.h"

#include "unwind/frame/step.h"
#include "unwind/arch/x86/edges.h"

enum {
    SEARCHED_WORDS = 512
};

// A frame pointer points at a record of its old value and the return address.
#define FRAME_RECORD(fp, word_size)                                                       \
    {                                                                                     \
        .method = UNSPOOL_METHOD_FRAME_POINTER,                                           \
        .cfa = {.kind = LOCATION_VALUE, .base = (fp), .offset = 2 * (word_size)},         \
        .return_address = {.kind = LOCATION_MEMORY, .base = (fp), .offset = (word_size)}, \
        .registers[fp] = {.kind = LOCATION_MEMORY, .base = (fp)},                         \
    }

#define TRAMPOLINE_FRAME(size)                                                       \
    {                                                                                \
        .method = UNSPOOL_METHOD_ANALYSIS,                                           \
        .cfa = {.kind = LOCATION_VALUE, .base = X86_64_SP, .offset = (size)},        \
        .return_address = {.kind = LOCATION_MEMORY, .base = BASE_CFA, .offset = -8}, \
    }

static const struct rule frame_records[] = {
    [UNSPOOL_ARCH_X86_64] = FRAME_RECORD(X86_64_BP, 8),
    [UNSPOOL_ARCH_X86] = FRAME_RECORD(X86_BP, 4),
    [UNSPOOL_ARCH_AARCH64] = FRAME_RECORD(AARCH64_FP, 8),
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
static bool hides_frames(const struct cache *cache, const struct frame_state *frame, uint64_t sp,
                         uint64_t fp, bool is_generated)
{
    const struct arch *arch = frame->arch;
    uint64_t address = sp, word;
    for (unsigned count = 0; address < fp && count < SEARCHED_WORDS; count++) {
        if (frame_read_word(frame, address, &word) != STOP_NONE)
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

static enum unspool_stop follow_frame_pointer(const struct cache *cache, struct frame_state *frame,
                                              bool has_module)
{
    const struct arch *arch = frame->arch;
    uint64_t sp = frame->registers[arch->sp], fp = frame->registers[arch->fp];
    bool knows_sp = frame_knows(frame, arch->sp);
    if (!has_module && frame->generated_code_omits_fp)
        return UNSPOOL_STOP_NO_INFO;
    if (frame_knows(frame, arch->fp)) {
        bool is_above = fp >= sp || region_contains(&frame->other_stack, fp);
        if (!is_above || fp & (arch->word_size - 1) ||
            (has_module && hides_frames(cache, frame, sp, fp, false)))
            return UNSPOOL_STOP_NO_INFO;
    }
    enum unspool_stop stop = step_and_check(cache, frame, &frame_records[arch->id], 1U << arch->fp);
    // Nothing says where the other registers were saved, nor on aarch64 where the frame ends.
    frame->known &= 1U << arch->fp | (arch->link_register_bit ? 0 : 1U << arch->sp);
    if (has_module)
        return stop;
    // Generated frames are many and hold stale words, so the search is made only where the record
    // leads back to compiled code, or out of the copy.
    bool is_compiled = stop == STOP_NONE && has_cfi(cache, frame->pc);
    if (is_compiled && !can_call_generated_code(cache, frame->pc))
        return UNSPOOL_STOP_NO_INFO;
    bool is_cut = stop == UNSPOOL_STOP_COPY_TOO_SHORT || stop == UNSPOOL_STOP_PAGE_NOT_RESIDENT;
    if ((is_compiled || is_cut) && knows_sp && hides_frames(cache, frame, sp, fp, true))
        return UNSPOOL_STOP_NO_INFO;
    return stop;
}

static bool find_rule_at_edge(const struct frame_state *frame, struct rule *rule)
{
    const struct region *bytes = &frame->generated_code;
    struct code code = {bytes->address, region_cursor(bytes, bytes->address),
                        frame->arch->word_size};
    return frame->method == UNSPOOL_METHOD_SAMPLED && frame->arch != &arch_aarch64 &&
           edge_find_rule(&code, rule);
}

// The stack is aligned while the word of padding is on it, and not before or after.
static enum unspool_stop leave_trampoline(const struct cache *cache, struct frame_state *frame)
{
    static const struct rule rules[] = {TRAMPOLINE_FRAME(16), TRAMPOLINE_FRAME(8)};
    return step_and_check(cache, frame, &rules[frame->registers[X86_64_SP] / 8 % 2], 0);
}

enum unspool_stop inferred_step(const struct cache *cache, struct frame_state *frame,
                                const struct cache_entry *entry)
{
    const struct cached_rule *cached = cache_rule(cache, entry);
    bool has_module = entry->has_module;
    if (!has_module && frame->generated_code_is_trampolines && frame->arch == &arch_x86_64)
        return leave_trampoline(cache, frame);
    struct rule at_edge;
    if (!has_module && frame->generated_code.size && find_rule_at_edge(frame, &at_edge))
        return step_and_check(cache, frame, &at_edge, rule_changed_registers(&at_edge));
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

// OpenSSL's SHA-2 keeps its first stack pointer in the red zone, and once more in its frame. That
// word is known by what it points at: the return address of a call that leads here.
enum unspool_stop inferred_step_past_red_zone(const struct cache *cache, struct frame_state *frame,
                                              const struct rule *described)
{
    const struct arch *arch = frame->arch;
    const struct frame_state callee = *frame;
    struct rule rule = *described;
    // DW_OP_breg7 -8; DW_OP_deref; DW_OP_plus_uconst 8
    static const uint8_t in_red_zone[] = {0x77, 0x78, 0x06, 0x23, 0x08};
    if (rule.cfa.kind != LOCATION_EXPRESSION || rule.cfa.expression_size != sizeof in_red_zone ||
        memcmp(rule.cfa.expression, in_red_zone, sizeof in_red_zone) != 0)
        return UNSPOOL_STOP_RED_ZONE;
    rule.cfa = location_memory(arch->sp, 0);
    rule.cfa.addend = arch->word_size;
    rule.method = UNSPOOL_METHOD_ANALYSIS;
    uint32_t changed = rule_changed_registers(&rule);
    for (rule.cfa.offset = 0; rule.cfa.offset < SEARCHED_WORDS * arch->word_size;
         rule.cfa.offset += arch->word_size) {
        if (frame_step(frame, &rule, changed) == STOP_NONE &&
            cache_is_possible_call(cache, pc_lookup_address(callee.pc), frame->pc))
            return STOP_NONE;
        *frame = callee;
    }
    return UNSPOOL_STOP_RED_ZONE;
}

// The frame also holds libgcc's description of its caller, in which the CFA is followed by the
// return address as it was.
enum unspool_stop inferred_step_from_overwritten(const struct cache *cache,
                                                 struct frame_state *frame,
                                                 const struct rule *described)
{
    const struct arch *arch = frame->arch;
    const struct frame_state callee = *frame;
    struct rule rule = *described;
    rule.kind = RULE_CALL;
    uint32_t changed = rule_changed_registers(&rule);
    if (frame_step(frame, &rule, changed) != STOP_NONE)
        return UNSPOOL_STOP_ENTERING_HANDLER;
    frame->known &= ~changed;
    frame->was_overwritten = true;
    frame->method = UNSPOOL_METHOD_ANALYSIS;

    uint64_t cfa = frame->registers[arch->sp], previous = 0;
    for (uint64_t address = callee.registers[arch->sp];
         address < cfa && frame_read_word(frame, address, &frame->pc.value) == STOP_NONE;
         address += arch->word_size) {
        if (previous == cfa &&
            cache_is_possible_call(cache, pc_lookup_address(callee.pc), frame->pc))
            return STOP_NONE;
        previous = frame->pc.value;
    }
    return UNSPOOL_STOP_ENTERING_HANDLER;
}
