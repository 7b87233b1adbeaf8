// SPDX-License-Identifier: LGPL-3.0-or-later
#include "spilled_call.h"

#include "call_site.h"

static bool keeps_slot(struct unspool_module *module, struct routine part, uint64_t return_address,
                       const struct spill_slot *slot)
{
    const struct code body = code_between(module_code(module, part.start), part.start, part.end);
    return part.end - part.start <= LARGEST_FUNCTION &&
           !module->arch->slot_may_escape(&body, slot) &&
           !module_may_jump_between(module, part, slot->load, return_address);
}

bool module_find_spill_slot(struct unspool_module *module, struct memo *memo,
                            struct routine routine, uint64_t return_address,
                            const struct rule *rule, struct spill_slot *slot)
{
    const struct arch *arch = module->arch;
    if (rule->kind != RULE_CALL ||
        !arch_find_spill_slot(arch, module_code(module, routine.start), return_address, slot) ||
        (slot->is_from_fp && rule->cfa.base != arch->fp) ||
        !keeps_slot(module, routine, return_address, slot))
        return false;
    // A function and its cold part share the frame, and each jumps into the other.
    bool has_entry = module_routine_is_callable(module, routine.start);
    struct exits exits;
    module_find_exits(module, memo, routine, &exits);
    for (const struct exit *exit = exits.items; exit < exits.items + exits.count; exit++) {
        struct routine part;
        if (exit->is_call)
            continue;
        if (exit->kind != BRANCH_JUMP || !module_find_routine(module, exit->to, &part) ||
            !keeps_slot(module, part, return_address, slot))
            return false;
        has_entry |= module_routine_is_callable(module, part.start);
    }
    return has_entry;
}
