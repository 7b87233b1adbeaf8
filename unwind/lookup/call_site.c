// SPDX-License-Identifier: LGPL-3.0-or-later
#include "call_site.h"

struct landing_search {
    uint64_t from, end;
    bool is_found;
};

static void find_landing(void *context, struct branch other)
{
    struct landing_search *search = context;
    search->is_found |=
        other.kind == BRANCH_JUMP && other.to > search->from && other.to < search->end;
}

static bool may_be_joined(struct unspool_module *module, uint64_t from, uint64_t end)
{
    struct routine routine;
    struct landing_search search = {from, end, false};
    return !module_find_routine(module, from, &routine) ||
           routine.end - routine.start > LARGEST_FUNCTION ||
           !arch_scan(
               module->arch, module_code(module, routine.start),
               &(struct branch_scan){routine.start, routine.end, 0, find_landing, &search}) ||
           search.is_found;
}

struct branch module_unless_joined(struct unspool_module *module, struct branch branch)
{
    if (branch.has_steps && may_be_joined(module, branch.from, branch.end)) {
        branch.kind = BRANCH_INDIRECT;
        branch.to = 0;
    }
    return branch;
}

struct branch module_call_before(struct unspool_module *module, uint64_t return_address)
{
    const struct code *code = module_code(module, return_address - 1);
    return module_unless_joined(module,
                                arch_call_before(module->arch, code, module->got, return_address));
}

bool module_find_spill_slot(struct unspool_module *module, struct routine routine,
                            uint64_t return_address, const struct rule *rule,
                            struct spill_slot *slot)
{
    const struct arch *arch = module->arch;
    const struct code body =
        code_between(module_code(module, routine.start), routine.start, routine.end);
    // A cold part shares its frame with code that is not looked at.
    return rule->kind == RULE_CALL && routine.end - routine.start <= LARGEST_FUNCTION &&
           arch_find_spill_slot(arch, &body, return_address, slot) &&
           (!slot->is_from_fp || rule->cfa.base == arch->fp) &&
           module_routine_is_callable(module, routine.start) &&
           !may_be_joined(module, slot->load, return_address);
}
