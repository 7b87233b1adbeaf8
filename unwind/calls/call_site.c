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

bool module_may_jump_between(struct unspool_module *module, struct routine routine, uint64_t from,
                             uint64_t end)
{
    struct landing_search search = {from, end, false};
    const struct branch_scan scan = {routine.start, routine.end, 0, find_landing, &search};
    return routine.end - routine.start > LARGEST_FUNCTION ||
           !arch_scan(module->arch, module_code(module, routine.start), &scan) || search.is_found;
}

struct branch module_unless_joined(struct unspool_module *module, struct branch branch)
{
    struct routine routine;
    if (branch.has_steps && (!module_find_routine(module, branch.from, &routine) ||
                             module_may_jump_between(module, routine, branch.from, branch.end))) {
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

// Go and OCaml preserve no registers. That the caller has saved this one shows that it follows the
// usual convention.
bool module_find_call_register(struct unspool_module *module, struct routine routine,
                               uint64_t return_address, const struct rule *rule, unsigned *number)
{
    const struct code body =
        code_between(module_code(module, routine.start), routine.start, routine.end);
    return rule->kind == RULE_CALL &&
           arch_find_call_register(module->arch, &body, return_address, number) &&
           rule->registers[*number].kind == LOCATION_MEMORY;
}
