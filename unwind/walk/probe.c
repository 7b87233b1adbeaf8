// SPDX-License-Identifier: LGPL-3.0-or-later
#include "probe.h"

void probe_find_interruptions(const struct cache *cache, struct probe *probe)
{
    probe->interrupted = 1;
    for (size_t i = 0; i + 1 < probe->count; i++)
        if (cache_rule(cache, cache_lookup(cache, probe_pc(probe, i)))->rule.kind == RULE_SIGNAL)
            probe->interrupted |= 2U << i;
}

bool probe_is_possible(const struct cache *cache, const struct probe *probe)
{
    for (size_t i = 1; i < probe->count; i++) {
        struct pc caller = probe_pc(probe, i);
        if (!caller.is_interrupted &&
            cache_call_fit(cache, probe_pc(probe, i - 1), caller) == CALL_IMPOSSIBLE)
            return false;
    }
    return true;
}
