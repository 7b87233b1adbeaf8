// SPDX-License-Identifier: LGPL-3.0-or-later
#include "routine.h"

#include "unwind/lookup/extents.h"
#include "unwind/module/linkage.h"
#include "unwind/tables/go.h"
#include "unwind/tables/tables.h"

bool module_find_routine(struct unspool_module *module, uint64_t address, struct routine *routine)
{
    // Go comes first, as it does for rules, so that its .debug_frame need not be read.
    return go_find_function(module, address, &routine->start, &routine->end) ||
           tables_find_function(module, address, &routine->start, &routine->end) ||
           module_find_plt(module, address, &routine->start, &routine->end) ||
           module_infer_function(module, address, &routine->start, &routine->end);
}

static bool is_in_plt(struct unspool_module *module, uint64_t address)
{
    struct routine plt;
    return module_find_plt(module, address, &plt.start, &plt.end);
}

bool module_has_frame_at(struct unspool_module *module, uint64_t address)
{
    const struct arch *arch = module->arch;
    struct rule rule;
    if (tables_find_rule(&(struct table_query){.module = module, .address = address}, &rule) !=
            TABLE_FOUND ||
        rule.kind != RULE_CALL)
        return false;
    if (rule.cfa.kind != LOCATION_VALUE || rule.cfa.base != arch->sp)
        return true;
    if (arch->link_register_bit)
        return rule.cfa.offset || rule.return_address.kind == LOCATION_MEMORY;
    return rule.cfa.offset > arch->word_size;
}

bool module_routine_is_callable(struct unspool_module *module, uint64_t start)
{
    return !is_in_plt(module, start) && !module_has_frame_at(module, start);
}

// Without a PLT, a whole function can be one jump through the GOT.
struct branch module_stub_at(struct unspool_module *module, uint64_t address)
{
    struct branch stub =
        arch_stub_at(module->arch, module_code(module, address), module->got, address);
    if (is_in_plt(module, address))
        return stub.kind ? stub : branch_new(BRANCH_INDIRECT, address, address, 0);
    return stub.kind == BRANCH_SLOT && module_has_sections(module) ? (struct branch){0} : stub;
}
