// SPDX-License-Identifier: LGPL-3.0-or-later
#include "frame_pointer.h"

#include "step.h"

// Code that keeps no frame pointer often leaves an ancestor's in place. That record is sound, but
// to follow it would drop the frames in between without a word. Their return addresses give them
// away. A stale one can only make us stop.
static bool hides_frames(const struct cache *cache, const struct frame *frame, uint64_t fp)
{
    enum {
        MAX_WORDS = 512
    };
    const struct arch *arch = frame->arch;
    uint64_t address = frame->registers[arch->sp], word;
    for (unsigned count = 0; address < fp && count < MAX_WORDS; count++) {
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

enum unspool_stop frame_pointer_step(const struct cache *cache, struct frame *frame,
                                     bool has_module)
{
    const struct arch *arch = frame->arch;
    int word = arch->word_size;
    uint64_t sp = frame->registers[arch->sp], fp;
    if (frame_register(frame, arch->fp, &fp) != STOP_NONE || fp % word != 0)
        return UNSPOOL_STOP_NO_INFO;
    if (fp < sp && !region_contains(&frame->other_stack, fp))
        return UNSPOOL_STOP_NO_INFO;
    if (has_module && hides_frames(cache, frame, fp))
        return UNSPOOL_STOP_NO_INFO;

    struct rule rule = {
        .method = UNSPOOL_METHOD_FRAME_POINTER,
        .cfa = location_value(arch->fp, 2 * word),
        .return_address = location_memory(BASE_CFA, -word),
    };
    rule.registers[arch->fp] = location_memory(BASE_CFA, -2 * word);
    enum unspool_stop stop = frame_step(frame, &rule, 1U << arch->fp);
    // Nothing says where the other registers were saved, nor on aarch64 where the frame ends.
    frame->known &= 1U << arch->fp | (arch->link_register_bit ? 0 : 1U << arch->sp);
    return stop == UNSPOOL_STOP_OTHER_STACK ? UNSPOOL_STOP_NO_INFO : stop;
}
