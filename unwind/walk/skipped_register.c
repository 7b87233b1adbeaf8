// SPDX-License-Identifier: LGPL-3.0-or-later
// The nearest callee that saved the register has its value, and the trail says where its frame is.
#include "skipped_register.h"

void restore_skipped_register(const struct cache *cache, struct frame_state *frame,
                              const struct trace *trace, struct run_start start, unsigned number)
{
    const struct region *stack = &frame->memory.stack;
    const struct trail *trail = walker_trail(cache->walker, stack->address);
    for (size_t i = trace->count; i-- > start.count;) {
        if (trace->methods[i] == UNSPOOL_METHOD_TAIL_CALL)
            continue;
        bool is_interrupted = start.is_interrupted && i == start.count;
        struct pc pc = {trace->addresses[i] + !is_interrupted, is_interrupted};
        const struct location *saved =
            &cache_rule(cache, cache_lookup(cache, pc))->rule.registers[number];
        if (saved->kind == LOCATION_SAME)
            continue;
        uint32_t cfa = trail->frame_ends[i % TRAIL_LENGTH] - (uint32_t)(uintptr_t)stack->bytes;
        if (trace->count - i <= TRAIL_LENGTH && is_saved_in_frame(saved) &&
            frame_read_word(frame, stack->address + cfa + saved->offset,
                            &frame->registers[number]) == STOP_NONE)
            frame->known |= 1U << number;
        return;
    }
    frame->known |= start.known & 1U << number;
}
