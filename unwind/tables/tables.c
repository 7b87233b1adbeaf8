// SPDX-License-Identifier: LGPL-3.0-or-later
#include "tables.h"

#include "cfi/sections.h"
#include "go.h"
#include "orc.h"

static table_source *const sources[] = {
    orc_find_rule,
    go_find_rule, // before CFI, which does not say where a goroutine's stack begins
    eh_frame_find_rule,
    debug_frame_find_rule, // last, since it may have to find a debug file
};

enum table_result tables_find_rule(const struct table_query *query, struct rule *rule)
{
    bool is_damaged = false;
    *rule = (struct rule){0};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        enum table_result result = sources[i](query, rule);
        if (result == TABLE_FOUND)
            return result;
        is_damaged |= result == TABLE_DAMAGED;
    }
    return is_damaged ? TABLE_DAMAGED : TABLE_ABSENT;
}

// An FDE comes first here, since Go's ranges include the padding after a function.
bool tables_find_function(struct unspool_module *module, uint64_t address, uint64_t *start,
                          uint64_t *end)
{
    const struct cfi_table *table;
    struct fde fde;
    if (!module_find_fde(module, address, &table, &fde))
        return go_find_function(module, address, start, end);
    *start = fde.start;
    *end = fde.end;
    return true;
}

uint64_t tables_next_function(struct unspool_module *module, uint64_t address)
{
    uint64_t fde = module_next_fde(module, address), go = go_text_start(module);
    return go > address && go < fde ? go : fde;
}
