// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/timeline.h"

#include "symbols/symbol_table.h"

void jit_timeline_add(struct jit_timeline *timeline, struct jit_function function)
{
    function.number = timeline->functions.count;
    if (function.start < function.end)
        vec_push(&timeline->functions, function);
}

// The middle of each range is the root of its tree, and has the highest end in that range.
static uint64_t index_range(struct jit_timeline *timeline, size_t low, size_t high)
{
    if (low == high)
        return 0;
    size_t middle = (low + high) / 2;
    uint64_t below = index_range(timeline, low, middle);
    uint64_t above = index_range(timeline, middle + 1, high);
    return timeline->highest_ends.items[middle] =
               MAX(timeline->functions.items[middle].end, MAX(below, above));
}

void jit_timeline_index(struct jit_timeline *timeline)
{
    vec_sort(&timeline->functions, compare_leading_address);
    vec_extend_to(&timeline->highest_ends, timeline->functions.count);
    index_range(timeline, 0, timeline->functions.count);
}

void jit_timeline_clear(struct jit_timeline *timeline)
{
    vec_free(&timeline->functions);
    vec_free(&timeline->highest_ends);
}

static void gather(const struct jit_timeline *timeline, size_t low, size_t high, uint64_t first,
                   uint64_t last, jit_function_list *found)
{
    size_t middle = (low + high) / 2;
    if (low == high || timeline->highest_ends.items[middle] <= first)
        return;
    gather(timeline, low, middle, first, last, found);
    const struct jit_function *function = &timeline->functions.items[middle];
    if (function->start > last)
        return;
    if (function->end > first)
        vec_push(found, function);
    gather(timeline, middle + 1, high, first, last, found);
}

static int compare_numbers(const void *left, const void *right)
{
    const struct jit_function *const *first = left, *const *second = right;
    return COMPARE((*first)->number, (*second)->number);
}

// A function is dead once any part of it has been overwritten.
static uint64_t time_of_death(const struct jit_timeline *timeline,
                              const struct jit_function *function)
{
    CLEANUP(vec_cleanup) jit_function_list others = {0};
    gather(timeline, 0, timeline->functions.count, function->start, function->end - 1, &others);
    uint64_t death = UINT64_MAX;
    VEC_FOREACH(other, &others) {
        if ((*other)->number > function->number)
            death = MIN(death, (*other)->latest);
    }
    return death;
}

uint64_t jit_timeline_find(const struct jit_timeline *timeline, uint64_t address, uint64_t time,
                           bool may_be_late, jit_function_list *found)
{
    found->count = 0;
    gather(timeline, 0, timeline->functions.count, address, address, found);
    vec_sort(found, compare_numbers);
    const struct jit_function **all = found->items;
    // Those before `past` have surely been announced, and those from `future` on surely not.
    size_t past = 0, count = found->count;
    while (past < count && all[past]->latest <= time)
        past++;
    size_t future = past;
    while (future < count && all[future]->earliest <= time)
        future++;

    uint64_t until = past < count ? all[past]->latest : UINT64_MAX;
    if (future < count)
        until = MIN(until, all[future]->earliest);
    uint64_t death = past ? time_of_death(timeline, all[past - 1]) : 0;
    size_t first = death > time ? past - 1 : past;
    if (death > time)
        until = MIN(until, death);
    if (first == future && may_be_late) {
        while (future < count && all[future]->earliest == all[first]->earliest)
            future++;
    }
    found->count = future - first;
    for (size_t i = 0; i < found->count; i++)
        all[i] = all[first + i];
    return until;
}
