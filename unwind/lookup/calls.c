// SPDX-License-Identifier: LGPL-3.0-or-later
#include "calls.h"

#include "unwind/tables/cfi/sections.h"

enum {
    MAX_FUNCTIONS = 16,
    MAX_INSTRUCTIONS = 4096,
};

struct search {
    struct unspool_module *module;
    const struct code *code;
    const uint64_t *goal;
    const struct cfi_table *tables[MAX_FUNCTIONS];
    struct fde functions[MAX_FUNCTIONS];
    unsigned function_count, instruction_count;
};

static bool fde_contains(const struct fde *fde, uint64_t address)
{
    return address >= fde->start && address < fde->end;
}

// Notes the function at `target` for later. True if it holds the goal, or if there is no telling.
static bool enter(struct search *search, uint64_t target)
{
    unsigned count = search->function_count;
    for (unsigned i = 0; i < count; i++)
        if (fde_contains(&search->functions[i], target))
            return false;
    if (count == MAX_FUNCTIONS ||
        !module_find_fde(search->module, target, &search->tables[count], &search->functions[count]))
        return true;
    search->function_count++;
    return search->goal && fde_contains(&search->functions[count], *search->goal);
}

// An indirect jump from within a frame is a switch, and stays in its function.
static bool can_be_tail_call(const struct search *search, unsigned index, uint64_t address)
{
    const struct arch *arch = search->module->arch;
    struct rule rule;
    return !cfi_run(search->tables[index], &search->functions[index], address, &rule) ||
           rule.cfa.kind != LOCATION_VALUE ||
           (rule.cfa.base == arch->sp && rule.cfa.offset <= arch->word_size);
}

static bool jumps_can_reach(struct search *search, unsigned index)
{
    const struct fde *function = &search->functions[index];
    struct flow flow = {.falls_through = true};
    for (uint64_t address = function->start; address < function->end; address = flow.next) {
        if (search->instruction_count++ == MAX_INSTRUCTIONS ||
            !arch_decode_flow(search->module->arch, search->code, address, &flow))
            return true;
        if (flow.is_jump && (flow.has_target ? enter(search, flow.target)
                                             : can_be_tail_call(search, index, address)))
            return true;
    }
    // Hand-written code may run on into the next function.
    return flow.falls_through && !flow.is_call && enter(search, function->end);
}

bool module_call_can_reach(struct unspool_module *module, uint64_t return_address,
                           const uint64_t *address)
{
    struct search search = {
        .module = module, .code = module_code(module, return_address - 1), .goal = address};
    struct branch call = arch_call_before(module->arch, search.code, 0, return_address);
    if (call.kind != BRANCH_JUMP || enter(&search, call.to))
        return true;
    for (unsigned index = 0; index < search.function_count; index++)
        if (jumps_can_reach(&search, index))
            return true;
    return false;
}

bool module_is_return_address(const struct unspool_module *module, uint64_t address)
{
    const struct code *code = module_code(module, address - 1);
    if (arch_follows_call(module->arch, code, address))
        return true;
    // The kernel and makecontext plant return addresses that follow no call.
    const struct signature *signature = arch_find_signature(module->arch, code, address).signature;
    return signature &&
           (signature->meaning == SIGNATURE_ROOT || signature->meaning == SIGNATURE_SIGRETURN);
}
