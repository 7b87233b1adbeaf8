// SPDX-License-Identifier: LGPL-3.0-or-later
#include "inferred.h"

#include "step.h"

// A frame pointer points at a record of its old value and the return address.
#define FRAME_RECORD(fp, word_size)                                                       \
    {                                                                                     \
        .method = UNSPOOL_METHOD_FRAME_POINTER,                                           \
        .cfa = {.kind = LOCATION_VALUE, .base = (fp), .offset = 2 * (word_size)},         \
        .return_address = {.kind = LOCATION_MEMORY, .base = (fp), .offset = (word_size)}, \
        .registers[fp] = {.kind = LOCATION_MEMORY, .base = (fp)},                         \
    }

static const struct rule frame_records[] = {
    [UNSPOOL_ARCH_X86_64] = FRAME_RECORD(X86_64_BP, 8),
    [UNSPOOL_ARCH_X86] = FRAME_RECORD(X86_BP, 4),
    [UNSPOOL_ARCH_AARCH64] = FRAME_RECORD(AARCH64_FP, 8),
};

// Code that keeps no frame pointer often leaves an ancestor's in place. That record is sound, but
// to follow it would drop the frames in between without a word. Their return addresses give them
// away. A stale one can only make us stop.
static bool hides_frames(const struct cache *cache, const struct frame *frame, uint64_t fp)
{
    const unsigned max_words = 512;
    const struct arch *arch = frame->arch;
    uint64_t address = frame->registers[arch->sp], word;
    for (unsigned count = 0; address < fp && count < max_words; count++) {
        if (frame_read_word(frame, address, &word) != STOP_NONE)
            break;
        address += arch->word_size;
        struct cache_entry *entry =
            cache_lookup(cache, (struct pc){word & arch->code_address_mask, false});
        if (cache_rule(cache, entry)->rule.kind == RULE_CALL &&
            cache_is_return_address(cache, entry))
            return true;
    }
    return false;
}

// NO_INFO stands for every sign that the rule was wrong.
static enum unspool_stop step_and_check(const struct cache *cache, struct frame *frame,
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
    case UNSPOOL_STOP_BAD_ADDRESS:
        return UNSPOOL_STOP_NO_INFO;
    default:
        return stop;
    }
}

static enum unspool_stop follow_frame_pointer(const struct cache *cache, struct frame *frame,
                                              bool has_module)
{
    const struct arch *arch = frame->arch;
    uint64_t fp = frame->registers[arch->fp];
    if (frame_knows(frame, arch->fp)) {
        bool is_above =
            fp >= frame->registers[arch->sp] || region_contains(&frame->other_stack, fp);
        if (!is_above || fp & (arch->word_size - 1) ||
            (has_module && hides_frames(cache, frame, fp)))
            return UNSPOOL_STOP_NO_INFO;
    }
    enum unspool_stop stop = step_and_check(cache, frame, &frame_records[arch->id], 1U << arch->fp);
    // Nothing says where the other registers were saved, nor on aarch64 where the frame ends.
    frame->known &= 1U << arch->fp | (arch->link_register_bit ? 0 : 1U << arch->sp);
    return stop;
}

enum unspool_stop inferred_step(const struct cache *cache, struct frame *frame,
                                const struct cache_entry *entry)
{
    const struct stored_rule *stored = cache_rule(cache, entry);
    bool has_module = entry->has_module;
    if (stored->rule.kind != RULE_UNKNOWN) {
        struct frame callee = *frame;
        enum unspool_stop stop =
            step_and_check(cache, frame, &stored->rule, stored->changed_registers);
        if (stop != UNSPOOL_STOP_NO_INFO)
            return stop;
        *frame = callee;
    }
    return follow_frame_pointer(cache, frame, has_module);
}

enum unspool_stop inferred_step_despite_cfi(const struct cache *cache, struct frame *frame)
{
    const struct stored_rule *stored = cache_analyse(cache, frame->pc);
    if (stored->rule.kind != RULE_CALL)
        return UNSPOOL_STOP_BAD_ADDRESS;
    enum unspool_stop stop = step_and_check(cache, frame, &stored->rule, stored->changed_registers);
    return stop == STOP_NONE || stop == UNSPOOL_STOP_NO_REGISTERS ? stop : UNSPOOL_STOP_BAD_ADDRESS;
}
