// SPDX-License-Identifier: LGPL-3.0-or-later
// How Go lays out a frame on x86.
#include "x86.h"

void x86_go_frame(const struct arch *arch, uint32_t size, bool is_preemption, struct rule *rule)
{
    rule->cfa = location_value(arch->sp, size + arch->word_size);
    rule->return_address = location_memory(BASE_CFA, -arch->word_size);
    if (is_preemption) // the handler has pushed the interrupted address
        rule->kind = RULE_SIGNAL;
}
