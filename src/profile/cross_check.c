// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/cross_check.h"

#include "base/text.h"
#include "profile/short_name.h"

struct checker {
    const struct recording *recording;
    const struct load_options *options;
    struct cross_check *result;
    struct symbols *symbols;
    struct whole_events events;
    bool saw_kernel_copy;
};

struct half {
    const uint64_t *addresses;
    uint32_t count;
    enum unspool_stop stop;
};

static struct half half_of(const struct chain *chain, bool of_kernel)
{
    if (of_kernel)
        return (struct half){chain->addresses, chain->kernel_count, chain->kernel_stop};
    return (struct half){chain->addresses + chain->kernel_count, chain->count - chain->kernel_count,
                         chain->user_stop};
}

static uint32_t shared_depth(struct half ours, struct half theirs, bool of_kernel)
{
    // The kernel does not say which of its frames were interrupted, so all of them lost one.
    uint32_t depth = 0;
    while (depth < MIN(ours.count, theirs.count) &&
           ours.addresses[depth] - theirs.addresses[depth] <= of_kernel)
        depth++;
    return depth;
}

static enum agreement classify(struct half ours, struct half theirs, uint32_t depth)
{
    if (depth < ours.count && depth < theirs.count)
        return AGREEMENT_CONFLICT;
    if (depth < theirs.count)
        return AGREEMENT_THEIRS_LONGER;
    return depth < ours.count ? AGREEMENT_OURS_LONGER : AGREEMENT_SAME;
}

static uint32_t frame_at(struct checker *checker, const struct unwound *unwound, struct half half,
                         uint32_t depth)
{
    if (depth >= half.count)
        return NO_ID;
    return symbols_place(checker->symbols, &unwound->task, half.addresses[depth],
                         checker->options->pipeline.against_kernel, unwound->sample.time)
        .id;
}

static struct error *take_sample(void *context, const struct unwound *unwound)
{
    struct checker *checker = context;
    const struct load_options *options = checker->options;
    bool of_kernel = options->pipeline.against_kernel;
    struct whole_events *events = &checker->events;
    if (events->of_part.count != checker->recording->events.count) { // a pipe can add to them
        whole_events_clear(events);
        TRY(selection_find_events(&options->selection, checker->recording, events));
    }
    bool is_picked =
        !events->picked.count ||
        events->picked.items[0] == events->of_part.items[unwound->record->event->index];
    checker->saw_kernel_copy |= unwound_has_kernel_copy(unwound);
    if (!is_picked || (of_kernel && !unwound_has_kernel_copy(unwound)))
        return NULL;
    sample_span_add(&checker->result->recorded, unwound->sample.time);
    if (!sample_filter_allows_task(&options->selection.filter, &unwound->task) ||
        !sample_filter_allows_time(&options->selection.filter, unwound->sample.time))
        return NULL;

    struct half ours = half_of(&unwound->chain, of_kernel);
    struct half theirs = half_of(&unwound->second_opinion, of_kernel);
    uint32_t depth = shared_depth(ours, theirs, of_kernel);
    enum agreement kind = classify(ours, theirs, depth);
    bool both_whole = ours.stop == UNSPOOL_STOP_ROOT && theirs.stop == UNSPOOL_STOP_ROOT;
    struct cross_check *result = checker->result;
    result->samples++;
    result->counts[kind]++;
    result->both_whole += both_whole;
    if (kind == AGREEMENT_SAME)
        return NULL;
    result->both_whole_but_different += both_whole;
    struct difference difference = {
        unwound->sample.time, unwound->task.pid,      unwound->task.tid,         kind,
        .depth = depth,       .ours.stop = ours.stop, .theirs.stop = theirs.stop};
    difference.last_shared = frame_at(checker, unwound, ours, depth - 1);
    difference.ours.next = frame_at(checker, unwound, ours, depth);
    difference.theirs.next = frame_at(checker, unwound, theirs, depth);
    vec_push(&result->differences, difference);
    return NULL;
}

static struct error *take_record(void *context, const struct record *record,
                                 const struct task *task)
{
    symbols_observe(((struct checker *)context)->symbols, record, task);
    return NULL;
}

static void name_frames(struct checker *checker)
{
    symbols_resolve(checker->symbols, NULL);
    for (uint32_t i = 0; i < symbols_place_count(checker->symbols); i++) {
        const struct resolution *resolution = symbols_resolution(checker->symbols, i);
        const char *name = resolution->frames[0].function;
        bool keeps_name =
            checker->options->full_names || symbols_kind(checker->symbols, i) == CODE_JIT;
        g_autofree char *shortened = keeps_name ? NULL : short_name(name);
        vec_push(&checker->result->frames,
                 (struct compared_frame){text_clean(shortened ?: name),
                                         text_clean(resolution->object_path), resolution->address});
    }
}

static int compare_differences(const void *left_item, const void *right_item)
{
    const struct difference *left = left_item, *right = right_item;
    return COMPARE(left->kind, right->kind)
               ?: COMPARE(left->time, right->time) ?: COMPARE(left->tid, right->tid);
}

struct error *cross_check_load(struct source *source, const struct load_options *options,
                               struct cross_check **result)
{
    const struct pipeline_options *pipeline = &options->pipeline;
    OWNED(pipeline) *running = pipeline_new(source, pipeline);
    OWNED(symbols) *symbols = symbols_for(
        running, &(struct load_options){.selection.no_inlines = true, .pipeline = *pipeline});
    OWNED(cross_check) *check = g_new0(struct cross_check, 1);
    check->our_name = (pipeline->engine ?: &engine_unspool)->name;
    check->their_name = pipeline->against_kernel ? "kernel" : pipeline->against->name;
    struct checker checker = {source->recording, options, check, .symbols = symbols};
    struct sink sink = {.sample = take_sample, .record = take_record, .context = &checker};
    struct error *error = pipeline_run(running, &sink);
    whole_events_clear(&checker.events);
    TRY(error);
    if (pipeline->against_kernel && !checker.saw_kernel_copy)
        return error_new("the recording has no copies of the kernel's stack; make one with "
                         "'unspool record --raw --kernel-stack copy'");
    name_frames(&checker);
    vec_sort(&check->differences, compare_differences);
    *result = g_steal_pointer(&check);
    return NULL;
}

void cross_check_free(struct cross_check *check)
{
    VEC_FOREACH(frame, &check->frames) {
        g_free(frame->function);
        g_free(frame->file);
    }
    vec_free(&check->frames);
    vec_free(&check->differences);
    g_free(check);
}
