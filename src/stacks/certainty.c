// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/certainty.h"

void chain_keep_certain(struct chain *chain, struct task *task)
{
    // One program's tables do not lead through another's stack to its root, unless the two have one
    // layout.
    bool is_same_program =
        !(task->hidden & HIDDEN_OVERLAP) ||
        (!(task->hidden & HIDDEN_LOOKALIKE) && chain->user_stop == UNSPOOL_STOP_ROOT &&
         chain->count > chain->kernel_count + 1);
    uint32_t known = chain->kernel_count;
    while (is_same_program && known < chain->count &&
           space_find(task->space, chain->addresses[known]))
        known++;
    // An address in none of the known mappings may be a good one.
    if (known < chain->count || chain->user_stop == UNSPOOL_STOP_BAD_ADDRESS)
        chain->user_stop = UNSPOOL_STOP_MAPPING_UNKNOWN;
    chain->count = known;
    if ((task->hidden & HIDDEN_EXEC) && known == chain->kernel_count &&
        chain->user_stop == UNSPOOL_STOP_MAPPING_UNKNOWN)
        task->comm = "[unknown]";
}
