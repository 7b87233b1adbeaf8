// SPDX-License-Identifier: LGPL-3.0-or-later
// Guesses which memory a walk will read. To fetch the whole copy would cost more than it saves.
#include "arguments.h"
#include "cache.h"

enum {
    CACHE_LINE = 64,
    INNER_BYTES = 1536, // the innermost frames differ from one sample to the next
    READ_ONCE = 0,      // a hint that keeps the lines from pushing the rules out of the cache
};

void unspool_prefetch(struct unspool_walker *walker, const struct unspool_space *space,
                      const struct unspool_sample *sample)
{
    struct unspool_space spare_space;
    struct unspool_sample spare_sample;
    space = space_argument(space, &spare_space);
    sample = sample_argument(sample, &spare_sample);
    const struct arch *arch = space && sample ? arch_by_id(sample->arch) : NULL;
    if (!arch)
        return;
    struct cache cache = cache_for(walker, space, arch);
    __builtin_prefetch(cache_set_of(walker->sets[true], cache.tag, sample->ip));

    const uint8_t *stack = sample->stack;
    for (size_t offset = 0; offset < INNER_BYTES && offset < sample->stack_size;
         offset += CACHE_LINE)
        __builtin_prefetch(stack + offset, 0, READ_ONCE);

    uint64_t sp = sample->registers[arch->sp];
    const struct trail *trail = walker_trail(walker, sp);
    uint32_t origin = trail->shift + sp + arch->word_size;
    for (uint32_t i = 0; i < trail->length; i++) {
        uint32_t offset = trail->frame_ends[i] - origin;
        if (offset < sample->stack_size)
            __builtin_prefetch(stack + offset, 0, READ_ONCE);
    }
}
