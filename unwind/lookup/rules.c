// SPDX-License-Identifier: LGPL-3.0-or-later
#include "rules.h"

#include "calls.h"
#include "unwind/arch/x86/analysis.h"
#include "unwind/arch/x86/edges.h"
#include "unwind/arch/aarch64/analysis.h"

static const struct signature *find_signature(const struct unspool_module *module, struct pc pc,
                                              unsigned *offset)
{
    struct region code = module_code(module, pc_lookup_address(pc));
    return arch_find_signature(module->arch, &code, pc.value, offset);
}

// Entry code without an FDE, as in the dynamic loader and in musl.
static bool is_bare_entry_code(struct unspool_module *module, uint64_t address)
{
    const unsigned longest_entry_code = 512;
    if (!module->entry || address - module->entry >= longest_entry_code)
        return false;
    const struct analysis *analysis = module_analysis(module);
    if (analysis)
        return address < analysis_entry_end(analysis, module->entry);
    struct region code = module_code(module, address);
    return module->arch == &arch_aarch64 && address < aarch64_entry_end(&code, module->entry);
}

void module_analyse(struct unspool_module *module, struct pc pc, struct rule *rule)
{
    struct region code = module_code(module, pc_lookup_address(pc));
    const struct analysis *analysis = module_analysis(module);
    if (analysis ? analysis_find_rule(analysis, pc.value, !pc.is_interrupted, rule)
                 : module->arch == &arch_aarch64 && aarch64_find_rule(&code, pc, rule))
        rule->method = UNSPOOL_METHOD_ANALYSIS;
    else
        *rule = (struct rule){.kind = RULE_UNKNOWN};
}

static void find_described_rule(struct unspool_module *module, struct pc pc, struct rule *rule)
{
    uint64_t address = pc_lookup_address(pc);
    if (go_find_rule(module_go(module), module->arch, address, rule))
        return;

    const struct cfi_table *table;
    struct fde fde;
    enum cfi_result result = module_find_fde(module, address, &table, &fde);
    bool is_entry = result == CFI_FOUND ? module->entry && fde.start == module->entry
                                        : is_bare_entry_code(module, address);
    if (is_entry)
        rule_set_stop(rule, UNSPOOL_STOP_ROOT);
    else if (result == CFI_ABSENT)
        module_analyse(module, pc, rule);
    else if (result == CFI_DAMAGED || !cfi_run(table, &fde, address, rule))
        rule_set_stop(rule, UNSPOOL_STOP_DAMAGED_INFO);
}

// The PLT's header pushes x16 and x30, and the CFI of glibc's lazy resolver puts the CFA beneath
// them. It also goes on naming x30's slot after the pop.
static void mend_aarch64_resolver(struct rule *rule)
{
    const struct location *saved = &rule->return_address;
    if (rule->kind != RULE_CALL || saved->kind != LOCATION_MEMORY || saved->base != BASE_CFA ||
        saved->offset != 8 || rule->registers[AARCH64_SP].kind != LOCATION_SAME)
        return;
    rule->registers[AARCH64_SP] = location_value(BASE_CFA, 16);
    if (rule->cfa.base == AARCH64_SP && rule->cfa.offset < 0)
        rule->return_address = location_value(AARCH64_LR, 0);
}

static bool starts_function(struct unspool_module *module, uint64_t address)
{
    const struct cfi_table *table;
    struct fde fde;
    return module_find_fde(module, address, &table, &fde) == CFI_FOUND && fde.start == address;
}

void module_find_rule(struct unspool_module *module, struct pc pc, struct rule *rule)
{
    *rule = (struct rule){0};
    find_described_rule(module, pc, rule);
    if (module->arch == &arch_aarch64) {
        mend_aarch64_resolver(rule);
    } else {
        struct code code = module_x86_code(module, pc_lookup_address(pc));
        edge_mend_throw(&code, pc.value, rule);
    }

    unsigned offset;
    const struct signature *signature = find_signature(module, pc, &offset);
    if (!signature)
        return;
    switch (signature->meaning) {
    case SIGNATURE_ROOT:
        rule_set_stop(rule, UNSPOOL_STOP_ROOT);
        break;
    case SIGNATURE_HANDLER:
        if (pc.is_interrupted)
            rule_set_stop(rule, UNSPOOL_STOP_ENTERING_HANDLER);
        break;
    case SIGNATURE_CLONE:
        rule->is_root_in_child = true;
        break;
    case SIGNATURE_SIGRETURN:
        if (module->arch == &arch_x86 && offset == signature->size &&
            starts_function(module, pc.value))
            break; // in the 32-bit glibc, no padding follows the restorer
        // The CFI of some aarch64 vDSOs is marked as a signal frame, yet restores only two
        // registers.
        if (rule->kind != RULE_SIGNAL || module->arch == &arch_aarch64)
            arch_sigreturn_rule(module->arch, signature, rule);
        // During its system call, the address is that of whatever comes next. And the vDSO's symbol
        // on aarch64 starts exactly at a handler's return address.
        if (pc.is_interrupted && offset == signature->size)
            rule->address_shift = -1;
        else if (!pc.is_interrupted && offset == 0 && module->arch == &arch_aarch64)
            rule->address_shift = 1;
        break;
    }
}

bool module_is_return_address(struct unspool_module *module, uint64_t address)
{
    struct pc pc = {.value = address};
    struct region code = module_code(module, pc_lookup_address(pc));
    const struct analysis *analysis = module_analysis(module);
    if (analysis ? analysis_follows_call(analysis, address) : aarch64_follows_call(&code, address))
        return true;
    // The kernel and makecontext plant return addresses that follow no call.
    unsigned offset;
    const struct signature *signature = find_signature(module, pc, &offset);
    return signature &&
           (signature->meaning == SIGNATURE_ROOT || signature->meaning == SIGNATURE_SIGRETURN);
}
