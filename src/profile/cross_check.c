// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/cross_check.h"

#include "base/text.h"
#include "profile/short_name.h"
#include "symbols/symbols.h"

struct checker {
    const struct recording *recording;
    const struct load_options *options;
    struct cross_check *result;
    struct symbols *symbols;
    struct idmap place_index;
    VEC(struct place) places;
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
    struct place place = checker->options->pipeline.against_kernel
                             ? symbols_place_kernel(checker->symbols, half.addresses[depth])
                             : symbols_place_user(checker->symbols, &unwound->task,
                                                  half.addresses[depth], unwound->sample.time);
    uint32_t id = idmap_intern(&checker->place_index, place.offset,
                               (uint32_t)place.object << 2 | place.kind, checker->places.count);
    if (id == checker->places.count)
        vec_push(&checker->places, place);
    return id;
}

static struct error *take_sample(void *context, const struct unwound *unwound)
{
    struct checker *checker = context;
    const struct load_options *options = checker->options;
    bool of_kernel = options->pipeline.against_kernel;
    uint32_t event = unwound->record->event->index;
    if (options->event)
        TRY(recording_pick_event(checker->recording, options->event, &event));
    checker->saw_kernel_copy |= unwound->kernel_copy != NULL;
    if (event != unwound->record->event->index || (of_kernel && !unwound->kernel_copy))
        return NULL;
    sample_span_add(&checker->result->recorded, unwound->sample.time);
    if (!sample_filter_allows_task(&options->filter, &unwound->task) ||
        !sample_filter_allows_time(&options->filter, unwound->sample.time))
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

static struct error *take_record(void *context, const struct record *record)
{
    symbols_observe(((struct checker *)context)->symbols, record);
    return NULL;
}

static void name_frames(struct checker *checker)
{
    size_t count = checker->places.count;
    g_autofree struct resolution *resolutions = g_new0(struct resolution, count + 1);
    symbols_resolve(checker->symbols, checker->places.items, count, resolutions);
    for (size_t i = 0; i < count; i++) {
        const char *name = resolutions[i].frames[0].function;
        bool keeps_name = checker->options->full_names || checker->places.items[i].kind == CODE_JIT;
        g_autofree char *shortened = keeps_name ? NULL : short_name(name);
        vec_push(&checker->result->frames,
                 (struct compared_frame){text_clean(shortened ?: name),
                                         text_clean(resolutions[i].object_path),
                                         resolutions[i].address});
    }
}

static int compare_differences(const void *left_item, const void *right_item)
{
    const struct difference *left = left_item, *right = right_item;
    return COMPARE(left->kind, right->kind)
               ?: COMPARE(left->time, right->time) ?: COMPARE(left->tid, right->tid);
}

static void checker_clear(struct checker *checker)
{
    idmap_clear(&checker->place_index);
    vec_free(&checker->places);
}

struct error *cross_check_load(struct source *source, const struct load_options *options,
                               struct cross_check **result)
{
    const struct pipeline_options *pipeline = &options->pipeline;
    struct binaries_options search = {.symfs = options->symfs,
                                      .kernel_release = source->recording->os_release};
    struct symbols_options naming = {
        .symfs = options->symfs, .vmlinux = pipeline->vmlinux, .threads = pipeline->threads};
    OWNED(binaries) *binaries = binaries_new(&search);
    OWNED(machine) *machine = machine_new(source->recording, binaries);
    OWNED(symbols) *symbols = symbols_new(source->recording, binaries, &naming);
    OWNED(cross_check) *check = g_new0(struct cross_check, 1);
    check->our_name = (pipeline->engine ?: &engine_unspool)->name;
    check->their_name = pipeline->against_kernel ? "kernel" : pipeline->against->name;
    CLEANUP(checker_clear)
    struct checker checker = {source->recording, options, check, .symbols = symbols};
    struct sink sink = {.sample = take_sample, .record = take_record, .context = &checker};
    TRY(pipeline_run(source, machine, pipeline, &sink));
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
