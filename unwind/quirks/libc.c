// SPDX-License-Identifier: LGPL-3.0-or-later
// The hand-written code with which C libraries bind symbols, return from signal handlers, make long
// jumps, and start threads and coroutines. Libraries of fibers and the sanitizers start theirs in
// the same way.
#include "quirk.h"

#include "unwind/tables/cfi/sections.h"

static bool starts_function(struct unspool_module *module, uint64_t address)
{
    const struct cfi_table *table;
    struct fde fde;
    return module_find_fde(module, address, &table, &fde) && fde.start == address;
}

static void describe_signal_frame(const struct arch *arch, const struct signature *signature,
                                  struct rule *rule)
{
    *rule = (struct rule){
        .kind = RULE_SIGNAL,
        .method = UNSPOOL_METHOD_ANALYSIS,
        .cfa = location_value(arch->sp, signature->context_offset),
    };
    for (unsigned i = 0; i < arch->context_size; i++) {
        unsigned number = arch->context_registers[i];
        struct location saved = location_memory(BASE_CFA, i * arch->word_size);
        if (number == arch->ip)
            rule->return_address = saved;
        else if (number < UNSPOOL_REGISTER_COUNT)
            rule->registers[number] = saved;
    }
}

static void mend_restorer(const struct quirk_site *site, struct rule *rule)
{
    const struct signature *signature = site->match.signature;
    bool is_at_end = site->match.offset == signature->size;
    if (is_at_end && signature->may_abut_function && starts_function(site->module, site->pc.value))
        return;
    if (rule->kind != RULE_SIGNAL || signature->has_false_cfi)
        describe_signal_frame(site->module->arch, signature, rule);
    // During its system call, the address is that of whatever comes next. And a handler's return
    // address, less one, is that of whatever comes before.
    if (site->pc.is_interrupted && is_at_end)
        rule->address_shift = -1;
    else if (!site->pc.is_interrupted && site->match.offset == 0 && signature->starts_its_symbol)
        rule->address_shift = 1;
}

// It shares the CFI of the entry code that calls it, and so would be a root.
static void describe_pc_thunk(const struct arch *arch, struct rule *rule)
{
    *rule = (struct rule){
        .method = UNSPOOL_METHOD_CFI,
        .cfa = location_value(arch->sp, arch->word_size),
        .return_address = location_memory(arch->sp, 0),
    };
}

// For their last instructions, the CFI of longjmp and setcontext describes the buffer that they
// load, and so gives the function that they lead to as their caller. No frame lies above its CFA.
static bool describes_jump_buffer(const struct arch *arch, const struct rule *rule)
{
    if (rule->kind != RULE_CALL || rule->method != UNSPOOL_METHOD_CFI ||
        rule->cfa.kind != LOCATION_VALUE || rule->cfa.base == arch->sp ||
        rule->cfa.base == arch->fp)
        return false;
    for (unsigned number = 0; number < UNSPOOL_REGISTER_COUNT; number++) {
        const struct location *saved = &rule->registers[number];
        if (saved->kind == LOCATION_MEMORY && saved->base == BASE_CFA && saved->offset > 0)
            return true;
    }
    return false;
}

static void mend(const struct quirk_site *site, struct rule *rule)
{
    const struct signature *signature = site->match.signature;
    arch_mend_resolver(site->module->arch, rule);
    if (describes_jump_buffer(site->module->arch, rule))
        rule_set_stop(rule, UNSPOOL_STOP_ENTERING_HANDLER);
    if (!signature)
        return;
    if (signature->meaning == SIGNATURE_ROOT)
        rule_set_stop(rule, UNSPOOL_STOP_ROOT);
    else if (signature->meaning == SIGNATURE_CLONE)
        rule->is_root_in_child = true;
    else if (signature->meaning == SIGNATURE_PC_THUNK && site->pc.is_interrupted)
        describe_pc_thunk(site->module->arch, rule);
    else if (signature->meaning == SIGNATURE_SIGRETURN)
        mend_restorer(site, rule);
}

const struct quirk quirk_libc = {.mend = mend};
