// SPDX-License-Identifier: LGPL-3.0-or-later
#include "rules.h"

#include "extents.h"
#include "findings.h"
#include "unwind/quirks/quirks.h"
#include "unwind/tables/tables.h"

// Entry code that no table describes, as in the dynamic loader.
static bool is_bare_entry_code(const struct unspool_module *module, uint64_t address)
{
    const unsigned longest_entry_code = 512;
    return module->entry && address - module->entry < longest_entry_code &&
           address <
               arch_entry_end(module->arch, module_code(module, module->entry), module->entry);
}

static bool find_entry(void *module, uint64_t address, uint64_t *start)
{
    return module_find_entry(module, address, start);
}

void module_analyse(struct unspool_module *module, struct pc pc, struct rule *rule)
{
    module_run_analysis(module, pc, find_entry, rule);
}

static void find_undescribed_rule(struct unspool_module *module, struct pc pc,
                                  enum table_result result, struct rule *rule)
{
    if (is_bare_entry_code(module, pc_lookup_address(pc)))
        rule_set_stop(rule, UNSPOOL_STOP_ROOT);
    else if (result == TABLE_DAMAGED)
        rule_set_stop(rule, UNSPOOL_STOP_DAMAGED_INFO);
    else
        module_analyse(module, pc, rule);
}

// Inline assembly may move the stack pointer for a call, while CFI goes on counting from it. The
// slot that CFI names then tends to hold the return address of an earlier run of that very call,
// which would pass every check.
static void follow_saved_sp(struct unspool_module *module, struct pc pc, struct rule *rule)
{
    const struct arch *arch = module->arch;
    if (pc.is_interrupted || rule->kind != RULE_CALL || rule->cfa.base != arch->sp ||
        !arch_keeps_sp_aside(arch, module_code(module, pc_lookup_address(pc)), pc.value))
        return;
    struct rule analysed;
    module_analyse(module, pc, &analysed);
    if (analysed.kind == RULE_CALL && analysed.cfa.base != arch->sp)
        *rule = analysed;
}

// A function whose CFI puts its return address below the stack pointer has miscounted its pushes.
static bool is_impossible(const struct arch *arch, const struct rule *rule)
{
    const struct location *slot = &rule->return_address;
    return rule->kind == RULE_CALL && rule->cfa.kind == LOCATION_VALUE &&
           rule->cfa.base == arch->sp && slot->kind == LOCATION_MEMORY && slot->base == BASE_CFA &&
           (int64_t)rule->cfa.offset + slot->offset < 0;
}

static void replace_impossible(struct unspool_module *module, struct pc pc, struct rule *rule)
{
    struct rule analysed;
    module_analyse(module, pc, &analysed);
    if (analysed.kind == RULE_CALL && !rule_is_root(&analysed))
        *rule = analysed;
}

struct routine module_find_rule(struct unspool_module *module, struct pc pc, struct rule *rule)
{
    // The code is looked at after the tables, and memory can fetch both at once.
    const struct code *code = module_code(module, pc_lookup_address(pc));
    __builtin_prefetch(code_from(code, pc.value - 16).at);
    __builtin_prefetch(code_from(code, pc.value + 31).at);
    struct routine described = {0};
    const struct table_query query = {module, pc_lookup_address(pc), .function = &described};
    enum table_result result = tables_find_rule(&query, rule);
    if (result != TABLE_FOUND)
        find_undescribed_rule(module, pc, result, rule);
    else if (is_impossible(module->arch, rule))
        replace_impossible(module, pc, rule);
    else
        follow_saved_sp(module, pc, rule);
    quirks_mend(module, pc, rule);
    return described;
}

bool module_is_planted(const struct unspool_module *module, uint64_t address)
{
    const struct signature *signature =
        arch_find_signature(module->arch, module_code(module, address - 1), address).signature;
    return signature &&
           (signature->meaning == SIGNATURE_ROOT || signature->meaning == SIGNATURE_SIGRETURN);
}
