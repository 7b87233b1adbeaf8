// SPDX-License-Identifier: LGPL-3.0-or-later
// A retpoline makes an indirect jump by calling itself and overwriting that return address. Few
// compilers say so in its CFI, which then leads to the jump's destination in place of the caller.
#include "quirk.h"

#include "unwind/tables/tables.h"

static void mend(const struct quirk_site *site, struct rule *rule)
{
    const struct arch *arch = site->module->arch;
    struct detour detour;
    if (!site->pc.is_interrupted || !arch_find_detour(arch, site->code, site->pc.value, &detour))
        return;
    const struct table_query before = {.module = site->module, .address = detour.origin};
    if (tables_find_rule(&before, rule) != TABLE_FOUND) // as in a PLT, where there is no frame
        *rule = (struct rule){.method = UNSPOOL_METHOD_ANALYSIS,
                              .cfa = location_value(arch->sp, arch->word_size),
                              .return_address = location_memory(BASE_CFA, -arch->word_size)};
    if (rule->cfa.kind == LOCATION_VALUE && rule->cfa.base == arch->sp &&
        rule->cfa.offset < INT32_MAX / 2)
        rule->cfa.offset += detour.pushed;
}

const struct quirk quirk_retpoline = {.mend = mend};
