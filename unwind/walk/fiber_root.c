// SPDX-License-Identifier: LGPL-3.0-or-later
// Whoever makes a fiber takes the address of its entry, and gives that no caller. Damage can take a
// caller away too, but it seldom hits just such a function and also wipes out all frames above it.
#include "fiber_root.h"

#include "calls.h"
#include "unwind/calls/pointer_only.h"
#include "unwind/calls/routine.h"
#include "unwind/frame/step.h"

// In bytes.
enum {
    LONGEST_TRAMPOLINE = 48,
    SEARCHED_ABOVE = 16 << 10,
    LEAST_ABOVE = 1 << 10, // that a copy must show, if it was cut by its size
};

// Makers of fibers put a zero in place of the return address, or a function such as abort(). Sets
// the end of the frame, if so.
static bool returns_nowhere(const struct cache *cache, const struct frame_state *frame,
                            uint64_t *end)
{
    const struct cached_rule *cached = cache_rule(cache, cache_lookup(cache, frame->pc));
    struct frame_state caller = *frame;
    if (cached->rule.kind != RULE_CALL ||
        frame_step(&caller, &cached->rule, cached->changed_registers) != STOP_NONE ||
        (caller.pc.value && !cache_starts_function(cache, caller.pc.value)))
        return false;
    *end = caller.registers[frame->arch->sp];
    return true;
}

static bool may_be_return_address(const struct cache *cache, uint64_t word)
{
    struct pc pc = {word & cache->arch->code_address_mask, false};
    // Most words are data, and would push return addresses out of the cache.
    struct unspool_mapping mapping;
    return word && cache->space->find(cache->space->context, pc_lookup_address(pc), &mapping) &&
           cache_is_return_address(cache, pc);
}

static bool may_have_frames_from(const struct cache *cache, const struct frame_state *frame,
                                 uint64_t start)
{
    for (uint64_t offset = 0, word; offset < SEARCHED_ABOVE; offset += frame->arch->word_size) {
        enum unspool_stop stop = frame_read_word(frame, start + offset, &word);
        if (stop != STOP_NONE)
            return stop != UNSPOOL_STOP_PAGE_NOT_RESIDENT && offset < LEAST_ABOVE;
        if (may_be_return_address(cache, word))
            return true;
    }
    return false;
}

static bool is_entered_by_pointer_only(const struct cache *cache, struct unspool_module *module,
                                       struct routine function)
{
    struct memo *memo = &cache->walker->pointer_only;
    const bool *known = memo_find(memo, (uintptr_t)module, function.start);
    if (known)
        return *known;
    bool result = module_enters_by_pointer_only(module, function);
    memo_keep(memo, (uintptr_t)module, function.start, &result, sizeof result);
    return result;
}

bool is_fiber_root(const struct cache *cache, const struct frame_state *frame,
                   enum unspool_stop stop)
{
    const struct arch *arch = frame->arch;
    if ((stop != UNSPOOL_STOP_BAD_ADDRESS && stop != UNSPOOL_STOP_NO_INFO &&
         stop != UNSPOOL_STOP_PAGE_NOT_RESIDENT) ||
        !frame_knows(frame, arch->sp))
        return false;
    uint64_t end = frame->registers[arch->sp], address;
    bool has_no_caller = returns_nowhere(cache, frame, &end);
    if (!has_no_caller && frame->pc.is_interrupted)
        return false;
    struct unspool_module *module = cache_locate(cache, frame->pc, &address);
    if (!module)
        return false;
    address -= !frame->pc.is_interrupted;
    struct routine function;
    if (!module_find_routine(module, address, &function))
        return false;
    // A trampoline has no slot for a return address, so what lies there says nothing.
    has_no_caller = has_no_caller || (address - function.start < LONGEST_TRAMPOLINE &&
                                      arch_calls_without_frame(arch, module_code(module, address),
                                                               function.start, address));
    return has_no_caller && !may_have_frames_from(cache, frame, end) &&
           is_entered_by_pointer_only(cache, module, function);
}
