// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/certainty.h"

// The outermost frames are mostly libc's, and spare the search of the stack.
static bool has_witness(const struct chain *chain, const struct sample *sample,
                        const struct space *space)
{
    for (uint32_t i = chain->count; i-- > chain->kernel_count;) {
        if (chain->methods[i] != UNSPOOL_METHOD_TAIL_CALL && // which is not from the sample
            space_is_witnessed_at(space, chain->addresses[i]))
            return true;
    }
    return space_is_witnessed_by(space, sample);
}

static uint32_t count_mapped_frames(const struct chain *chain, const struct space *space)
{
    const struct mapping *last = NULL;
    uint32_t count = chain->kernel_count;
    for (; count < chain->count; count++) {
        uint64_t address = chain->addresses[count];
        if ((last && address - last->start < last->end - last->start) ||
            chain->methods[count] == UNSPOOL_METHOD_GAP)
            continue;
        last = space_find(space, address);
        if (!last)
            break;
    }
    return count;
}

// One program's tables do not lead through another's stack to its root, unless the two have one
// layout. Even a static program has the vDSO's address on its stack, just above the root, so a
// stack copy without a witness is another's.
static bool fits_program(const struct chain *chain, const struct sample *sample,
                         const struct task *task)
{
    return chain->user_stop == UNSPOOL_STOP_ROOT && chain->count > chain->kernel_count + 1 &&
           !(task->random_space && cursor_left(&sample->stack));
}

static uint32_t count_certain_frames(const struct chain *chain, const struct sample *sample,
                                     const struct task *task)
{
    if (task->hidden & HIDDEN_OVERLAP && !fits_program(chain, sample, task))
        return chain->kernel_count;
    if (chain->user_stop == UNSPOOL_STOP_ROOT && !(task->hidden & HIDDEN_MAPPINGS))
        return chain->count;
    return count_mapped_frames(chain, task->space);
}

// A chain that is stored has had its mark from whoever stored it.
static bool keeps_doubtful_frames(const struct chain *chain, const struct sample *sample,
                                  const struct task *task)
{
    return chain->count > chain->kernel_count && !chain_is_stored(sample) &&
           (task->hidden & (HIDDEN_OVERLAP | UNDATED_OVERLAP) ||
            (task->hidden & UNDATED_UNLOAD &&
             count_mapped_frames(chain, task->lasting_space) < chain->count));
}

void chain_keep_certain(struct chain *chain, const struct sample *sample, struct task *task)
{
    if (task->random_space && has_witness(chain, sample, task->random_space))
        task->hidden &= ~(HIDDEN_EXEC | HIDDEN_OVERLAP | UNDATED_OVERLAP);
    uint32_t known = count_certain_frames(chain, sample, task);
    // An address in none of the known mappings may be a good one.
    if (known < chain->count || chain->user_stop == UNSPOOL_STOP_BAD_ADDRESS ||
        keeps_doubtful_frames(chain, sample, task))
        chain->user_stop = UNSPOOL_STOP_MAPPING_UNKNOWN;
    chain->count = known;
    if ((task->hidden & HIDDEN_EXEC) && known == chain->kernel_count &&
        chain->user_stop == UNSPOOL_STOP_MAPPING_UNKNOWN)
        task->comm = "[unknown]";
}
