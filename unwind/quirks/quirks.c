// SPDX-License-Identifier: LGPL-3.0-or-later
#include "quirks.h"

static const struct quirk *const quirks[] = {&quirk_libgcc, &quirk_libc, &quirk_openssl,
                                             &quirk_retpoline};

enum {
    QUIRK_COUNT = sizeof quirks / sizeof *quirks
};

void quirks_mend(struct unspool_module *module, struct pc pc, struct rule *rule)
{
    const struct code *code = module_code(module, pc_lookup_address(pc));
    struct quirk_site site = {module, code, pc, arch_find_signature(module->arch, code, pc.value)};
    for (size_t i = 0; i < QUIRK_COUNT; i++)
        if (quirks[i]->mend)
            quirks[i]->mend(&site, rule);
}

static bool rescues(const struct quirk *quirk, enum unspool_stop stop)
{
    return quirk->rescue && quirk->rescues == stop;
}

bool quirks_can_rescue(enum unspool_stop stop)
{
    for (size_t i = 0; i < QUIRK_COUNT; i++)
        if (rescues(quirks[i], stop))
            return true;
    return false;
}

bool quirks_rescue(const struct dead_end *end, struct frame_state *caller)
{
    *caller = *end->frame;
    for (size_t i = 0; i < QUIRK_COUNT; i++) {
        if (!rescues(quirks[i], end->stop))
            continue;
        if (quirks[i]->rescue(end, caller))
            return true;
        *caller = *end->frame;
    }
    return false;
}
