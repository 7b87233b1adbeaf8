// SPDX-License-Identifier: LGPL-3.0-or-later
#include "frame_pointer.h"

#include "unwind/module/function_table.h"

// A function that realigns its stack finds its CFA in another way, but its record is the same.
static bool rests_on_record(const struct arch *arch, const struct rule *rule)
{
    const struct location *saved = &rule->registers[arch->fp];
    if (saved->kind != LOCATION_MEMORY)
        return false;
    if (saved->base == arch->fp)
        return saved->offset == 0;
    return saved->base == BASE_CFA && rule->cfa.kind == LOCATION_VALUE &&
           rule->cfa.base == arch->fp && (int64_t)rule->cfa.offset + saved->offset == 0 &&
           rule->return_address.offset == (int64_t)saved->offset + arch->word_size;
}

// Whether the function has nothing on the stack but its return address, if that.
static bool has_no_frame(const struct arch *arch, const struct rule *rule)
{
    return rule->cfa.kind == LOCATION_VALUE && rule->cfa.base == arch->sp &&
           rule->cfa.offset <= arch->word_size;
}

static bool find_start(struct unspool_module *module, uint64_t address, uint64_t *start)
{
    uint64_t end;
    return unspool_module_find_function(module, address, start, &end) ||
           module_find_symbol_start(module, address, start);
}

// A rule may go by the stack pointer although the function keeps a frame pointer. That is usual
// where a frame record can lie anywhere in its frame, so then the prologue has to tell.
enum frame_pointer_use module_frame_pointer_use(struct unspool_module *module, struct pc pc,
                                                const struct rule *rule)
{
    const struct arch *arch = module->arch;
    if (rule->kind == RULE_SIGNAL)
        return FP_INHERITED;
    bool is_described = rule->kind == RULE_CALL;
    if (!is_described && rule->kind != RULE_UNKNOWN)
        return FP_UNKNOWN;
    if (is_described && has_no_frame(arch, rule))
        return FP_INHERITED;
    bool is_on_record = is_described && rests_on_record(arch, rule);
    if (is_on_record && rule->cfa.kind == LOCATION_VALUE)
        return FP_OWN;

    uint64_t address = pc_lookup_address(pc), start;
    const struct code *code = module_code(module, address);
    bool is_saved = rule->registers[arch->fp].kind != LOCATION_SAME;
    bool has_start = find_start(module, address, &start);
    bool was_set =
        is_on_record || (has_start && arch_sets_frame_pointer(arch, code, start, pc.value));
    struct rule edge;
    if (pc.is_interrupted && arch_analyse_edge(arch, code, pc.value, false, &edge) == SIDE_OUTSIDE)
        return FP_INHERITED;
    if (was_set)
        return FP_OWN;
    if (!has_start && (is_saved || !is_described))
        return FP_UNKNOWN;
    return is_described && !is_saved ? FP_INHERITED : FP_REUSED;
}
