// SPDX-License-Identifier: LGPL-3.0-or-later
#include "sections.h"

#include "unwind/module/sections.h"

#include <stdlib.h>

static struct cfi_table *index_table(struct cfi_table unindexed, const struct region *header)
{
    struct cfi_table *table = malloc(sizeof *table);
    if (table) {
        *table = unindexed;
        cfi_table_index(table, header);
    }
    return table;
}

static void free_table(void *table)
{
    cfi_table_clear(table);
    free(table);
}

static void *load_eh_frame(struct unspool_module *module)
{
    struct region section = elf_section_named(module->elf, ".eh_frame");
    uint64_t target = cfi_header_target(module->arch, &module->eh_frame_header);
    if (target && (target != section.address || !section.size))
        section = elf_bytes_from(module->elf, target);
    return index_table((struct cfi_table){.arch = module->arch, .section = section},
                       &module->eh_frame_header);
}

static void *load_debug_frame(struct unspool_module *module)
{
    struct region section = elf_section_named(module->elf, ".debug_frame");
    if (!section.size && module->options.find_debug_file)
        section = elf_section_named(module->options.find_debug_file(module->options.context),
                                    ".debug_frame");
    return index_table(
        (struct cfi_table){.arch = module->arch, .section = section, .is_debug_frame = true},
        &(struct region){0});
}

static const struct cfi_table *eh_frame_of(struct unspool_module *module)
{
    return module ? module_part(module, PART_EH_FRAME, load_eh_frame, free_table) : NULL;
}

static const struct cfi_table *debug_frame_of(struct unspool_module *module)
{
    return module ? module_part(module, PART_DEBUG_FRAME, load_debug_frame, free_table) : NULL;
}

static enum table_result find_rule(const struct cfi_table *table, const struct table_query *query,
                                   struct rule *rule)
{
    if (!table) // for a module, memory was short
        return query->module ? TABLE_DAMAGED : TABLE_ABSENT;
    struct fde fde;
    enum table_result result = cfi_find_fde(table, query->address, &fde);
    if (result != TABLE_FOUND)
        return result;
    if (query->function)
        *query->function = (struct routine){fde.start, fde.end};
    // Not every program's entry code says that it has no caller.
    if (query->module->entry && fde.start == query->module->entry)
        rule_set_stop(rule, UNSPOOL_STOP_ROOT);
    else if (!cfi_run(table, &fde, query->address, rule))
        rule_set_stop(rule, UNSPOOL_STOP_DAMAGED_INFO);
    return TABLE_FOUND;
}

enum table_result eh_frame_find_rule(const struct table_query *query, struct rule *rule)
{
    return find_rule(eh_frame_of(query->module), query, rule);
}

enum table_result debug_frame_find_rule(const struct table_query *query, struct rule *rule)
{
    return find_rule(debug_frame_of(query->module), query, rule);
}

bool module_find_fde(struct unspool_module *module, uint64_t address,
                     const struct cfi_table **table, struct fde *fde)
{
    *table = eh_frame_of(module);
    if (*table && cfi_find_fde(*table, address, fde) == TABLE_FOUND)
        return true;
    *table = debug_frame_of(module);
    return *table && cfi_find_fde(*table, address, fde) == TABLE_FOUND;
}

uint64_t module_next_fde(struct unspool_module *module, uint64_t address)
{
    const struct cfi_table *first = eh_frame_of(module), *second = debug_frame_of(module);
    uint64_t next = first ? cfi_next_start(first, address) : UINT64_MAX;
    uint64_t other = second ? cfi_next_start(second, address) : UINT64_MAX;
    return next < other ? next : other;
}
