// SPDX-License-Identifier: LGPL-3.0-or-later
#include "variants.h"

#include "unwind/module/linkage.h"

struct search {
    struct unspool_module *module;
    struct variants *variants;
    bool is_cut_short;
};

static void add_variant(void *context, struct xref xref)
{
    struct search *search = context;
    struct variants *variants = search->variants;
    if (!code_contains(module_code(search->module, xref.to), xref.to))
        return;
    if (variants->count < MAX_VARIANTS)
        variants->addresses[variants->count++] = xref.to;
    else
        search->is_cut_short = true;
}

static bool holds_data(void *module, uint64_t slot)
{
    struct binding binding = module_slot_binding(module, slot);
    if (binding.kind == BINDING_IMPORT)
        return binding.import.is_data;
    return binding.kind == BINDING_ADDRESS &&
           !code_contains(module_code(module, binding.address), binding.address);
}

static void read_variants(struct unspool_module *module, struct memo *exits_memo, uint64_t resolver,
                          struct variants *variants)
{
    struct routine routine;
    struct exits exits;
    variants->count = 0;
    if (!module_find_routine(module, resolver, &routine))
        return;
    module_find_exits(module, exits_memo, routine, &exits);
    const struct code body =
        code_between(module_code(module, resolver), routine.start, routine.end);
    if (exits.count ||
        !arch_names_its_results(module->arch, &body, &(struct data_slots){holds_data, module}))
        return;
    struct search search = {module, variants, false};
    const struct xref_search loads = {
        .from_start = routine.start,
        .from_end = routine.end,
        .to_end = UINT64_MAX,
        .kinds = 1U << XREF_ADDRESS,
        .has_absolute_addresses = module->has_absolute_addresses,
        .global_offset_table = module->got,
        .visit = add_variant,
        .context = &search,
    };
    arch_find_xrefs(module->arch, module_code(module, resolver), &loads);
    if (search.is_cut_short)
        variants->count = 0;
}

void module_find_variants(struct unspool_module *module, struct code_memos *memos,
                          uint64_t resolver, struct variants *variants)
{
    const struct variants *known = memo_find(&memos->variants, (uintptr_t)module, resolver);
    if (known) {
        *variants = *known;
        return;
    }
    read_variants(module, &memos->exits, resolver, variants);
    memo_keep(&memos->variants, (uintptr_t)module, resolver, variants, sizeof *variants);
}
