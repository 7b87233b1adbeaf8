// SPDX-License-Identifier: LGPL-3.0-or-later
#include "calls.h"

enum {
    MAX_FUNCTIONS = 16,
    MAX_INSTRUCTIONS = 4096,
};

struct search {
    struct unspool_module *module;
    struct code code;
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
    if (count == MAX_FUNCTIONS || module_find_fde(search->module, target, &search->tables[count],
                                                  &search->functions[count]) != CFI_FOUND)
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
    struct instruction instruction = {0};
    for (uint64_t address = function->start; address < function->end; address = instruction.end) {
        if (search->instruction_count++ == MAX_INSTRUCTIONS ||
            !code_decode(&search->code, address, &instruction))
            return true;
        ZydisInstructionCategory category = instruction.info.meta.category;
        if (category != ZYDIS_CATEGORY_COND_BR && category != ZYDIS_CATEGORY_UNCOND_BR)
            continue;
        uint64_t target;
        if (instruction_target(&instruction, &target) ? enter(search, target)
                                                      : can_be_tail_call(search, index, address))
            return true;
    }
    // Hand-written code may run on into the next function.
    return instruction_falls_through(&instruction) &&
           instruction.info.meta.category != ZYDIS_CATEGORY_CALL && enter(search, function->end);
}

struct code module_x86_code(const struct unspool_module *module, uint64_t address)
{
    struct region text = module_code(module, address);
    return (struct code){text.address, cursor_over(text.bytes, text.size), module->arch->word_size};
}

bool module_call_can_reach(struct unspool_module *module, uint64_t return_address,
                           const uint64_t *address)
{
    struct search search = {
        .module = module, .code = module_x86_code(module, return_address - 1), .goal = address};
    struct instruction call;
    uint64_t target;
    if (module->arch == &arch_aarch64 ||
        !code_decode_call_before(&search.code, return_address, &call) ||
        !instruction_target(&call, &target) || enter(&search, target))
        return true;
    for (unsigned index = 0; index < search.function_count; index++)
        if (jumps_can_reach(&search, index))
            return true;
    return false;
}

bool module_function_calls_itself(struct unspool_module *module, uint64_t address)
{
    const unsigned call_opcode = 0xe8;
    uint64_t start, end;
    if (!unspool_module_find_function(module, address, &start, &end))
        return false;
    // No other bytes will say just this by chance, so there is no need to decode.
    struct region text = module_code(module, start);
    struct cursor body = region_cursor(&text, start);
    body = cursor_split(&body, end - start);
    while (cursor_left(&body)) {
        if (cursor_u8(&body) != call_opcode)
            continue;
        struct cursor operand = body;
        int32_t distance = (int32_t)cursor_u32(&operand);
        if (region_address_of(&text, &operand) + distance == start)
            return true;
    }
    return false;
}
