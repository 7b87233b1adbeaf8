// SPDX-License-Identifier: LGPL-3.0-or-later
#include "lent_frame.h"

#include "calls.h"
#include "checked_step.h"
#include "hidden_frames.h"
#include "unwind/module/linkage.h"
#include "unwind/quirks/quirks.h"

// Its address is 0 if the process has no such interpreter.
static struct dispatch search_files(const struct cache *cache)
{
    const struct unspool_space *space = cache->space;
    const struct import lender = {.name = quirks_lending_interpreter};
    struct unspool_mapping mapping = {0};
    for (uint64_t from = 0;
         space->find_exporter &&
         space->find_exporter(space->context, lender.name, from, &mapping) && mapping.end > from;
         from = mapping.end) {
        struct unspool_module *module = mapping.module;
        struct binding entry;
        struct dispatch dispatch;
        uint64_t bias;
        if (module && module->arch == cache->arch &&
            module_find_exports(module, lender, &entry, 1) == 1 && entry.kind == BINDING_ADDRESS &&
            module_find_bias(module, &mapping, &bias) &&
            arch_find_dispatch(module->arch, module_code(module, entry.address), entry.address,
                               &dispatch)) {
            dispatch.address += bias;
            return dispatch;
        }
    }
    return (struct dispatch){0};
}

static struct dispatch find_lender(const struct cache *cache)
{
    struct memo *memo = &cache->walker->lenders;
    const struct dispatch *known = memo_find(memo, cache->tag, 0);
    if (known)
        return *known;
    struct dispatch found = search_files(cache);
    memo_keep(memo, cache->tag, 0, &found, sizeof found);
    return found;
}

// Whether the interpreter's frame is there: a call that can have entered it lies at its end.
static bool has_caller(const struct cache *cache, const struct frame_state *lender)
{
    if (!has_cfi(cache, lender->pc))
        return false;
    const struct rule rule = cache_rule(cache, cache_lookup(cache, lender->pc))->rule;
    struct frame_state caller = *lender;
    return step_once(cache, &caller, &rule) == STOP_NONE &&
           cache_is_possible_call(cache, lender->pc.value, caller.pc);
}

enum unspool_stop step_to_lender(const struct cache *cache, struct frame_state *frame,
                                 const struct rule *jump)
{
    struct dispatch dispatch = find_lender(cache);
    if (!dispatch.address || dispatch.pointer != jump->return_address.base || jump->cfa.offset < 0)
        return UNSPOOL_STOP_NO_INFO;
    struct frame_state lender = *frame;
    lender.pc = (struct pc){dispatch.address, true};
    lender.method = UNSPOOL_METHOD_ANALYSIS;
    lender.registers[frame->arch->sp] += jump->cfa.offset;
    if (!has_caller(cache, &lender))
        return UNSPOOL_STOP_NO_INFO;
    *frame = lender;
    return STOP_NONE;
}
