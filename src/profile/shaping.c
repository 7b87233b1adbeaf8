// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/shaping.h"

struct verdict {
    bool is_hidden, is_focus;
};

// Patterns see the name as it is shown, so 'std::' spares a function with std:: arguments.
static bool matches(const GRegex *pattern, const struct function *function)
{
    if (!pattern)
        return false;
    for (const char **alias = function->aliases; alias && *alias; alias++) {
        if (g_regex_match(pattern, *alias, 0, NULL))
            return true;
    }
    return g_regex_match(pattern, function->name, 0, NULL);
}

static struct verdict *judge_functions(const struct profile *profile,
                                       const struct selection *selection)
{
    struct verdict *verdicts = g_new0(struct verdict, profile->functions.count + 1);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        verdicts[i] = (struct verdict){function->kind != FUNCTION_INCOMPLETE &&
                                           matches(selection->hide, function),
                                       matches(selection->focus, function)};
    }
    return verdicts;
}

struct fate {
    uint32_t stack;
    bool is_in_focus;
};

static void rebuild_stacks(struct profile *profile, const struct selection *selection)
{
    g_autofree struct verdict *verdicts = judge_functions(profile, selection);
    g_autofree struct fate *fates = g_new0(struct fate, profile->stacks.count + 1);
    const struct fate outside = {NO_ID, !selection->focus};
    size_t kept = 0;
    for (size_t i = 0; i < profile->stacks.count; i++) {
        struct stack stack = profile->stacks.items[i];
        const struct frame *frame = &profile->frames.items[stack.frame];
        struct verdict verdict = verdicts[frame->function];
        struct fate fate = stack.caller == NO_ID ? outside : fates[stack.caller];
        fate.is_in_focus |= verdict.is_focus;
        bool is_hidden = verdict.is_hidden || (frame->is_inlined && selection->no_inlines);
        // The outermost frame has no caller to take its weight.
        if (!is_hidden || fate.stack == NO_ID) {
            profile->stacks.items[kept] = (struct stack){fate.stack, stack.frame};
            fate.stack = kept++;
        }
        fates[i] = fate;
    }
    profile->stacks.count = kept;
    VEC_FOREACH(bucket, &profile->buckets) {
        if (bucket->stack != NO_ID)
            bucket->stack = fates[bucket->stack].is_in_focus ? fates[bucket->stack].stack : NO_ID;
    }
}

static void drop_buckets_without_stack(struct profile *profile)
{
    g_autofree uint32_t *new_index = g_new(uint32_t, profile->buckets.count + 1);
    size_t kept = 0;
    for (size_t i = 0; i < profile->buckets.count; i++) {
        new_index[i] = profile->buckets.items[i].stack == NO_ID ? NO_ID : kept;
        if (new_index[i] != NO_ID)
            profile->buckets.items[kept++] = profile->buckets.items[i];
    }
    profile->buckets.count = kept;
    kept = 0;
    VEC_FOREACH(sample, &profile->timeline) {
        sample->bucket = new_index[sample->bucket];
        if (sample->bucket != NO_ID)
            profile->timeline.items[kept++] = *sample;
    }
    profile->timeline.count = kept;
}

void profile_shape(struct profile *profile, const struct selection *selection)
{
    if (selection->hide || selection->focus || selection->no_inlines)
        rebuild_stacks(profile, selection);
    drop_buckets_without_stack(profile);
}

void profile_total_events(struct profile *profile)
{
    g_autofree bool *is_incomplete = g_new(bool, profile->stacks.count + 1);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        uint32_t caller = profile->stacks.items[i].caller;
        is_incomplete[i] = (caller != NO_ID && is_incomplete[caller]) ||
                           profile->functions.items[profile_leaf(profile, i)->function].kind ==
                               FUNCTION_INCOMPLETE;
    }
    VEC_FOREACH(bucket, &profile->buckets) {
        struct profile_event *event = &profile->events.items[bucket->event];
        event->samples += bucket->samples;
        event->weight += bucket->weight;
        event->incomplete += is_incomplete[bucket->stack] ? bucket->samples : 0;
    }
}
