// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/load.h"

#include "perfdata/counts.h"
#include "perfdata/sideband.h"
#include "perfdata/weights.h"
#include "profile/naming.h"

struct event_total {
    struct sample_span span;
    uint64_t period_sum; // before any filter
};

enum {
    CHARGES_AT_ONCE = 256
};

// A sample on its way into its bucket.
struct charge {
    struct bucket key;
    struct timed_sample sample;
};

struct loader {
    const struct recording *recording;
    const struct load_options *options;
    struct profile *profile;
    struct interner interner;
    struct weights weights;
    struct idmap thread_index, bucket_index;
    VEC(uint32_t) first_bucket_plus_one; // by node
    VEC(struct charge) charges;
    VEC(bool) thread_passes;
    VEC(struct event_total) totals;
    struct sample_span span; // of all events
    struct losses losses;
    struct coverage coverage;
    bool is_unordered;
};

static uint32_t thread_of(struct loader *loader, const struct task *task)
{
    struct profile *profile = loader->profile;
    uint32_t id = idmap_intern(&loader->thread_index, (uintptr_t)task->comm, task->thread,
                               profile->threads.count);
    if (id == profile->threads.count) {
        vec_push(&profile->threads,
                 (struct thread){task->pid, task->tid, profile_string(profile, task->comm)});
        vec_push(&loader->thread_passes, sample_filter_allows_task(&loader->options->filter, task));
    }
    return id;
}

// Most stacks occur in one thread and event only, so the first bucket of each is kept at hand.
static uint32_t bucket_of(struct loader *loader, struct bucket key)
{
    struct profile *profile = loader->profile;
    uint32_t *first = &loader->first_bucket_plus_one.items[key.stack];
    if (!*first)
        *first = vec_push(&profile->buckets, key) + 1;
    const struct bucket *bucket = &profile->buckets.items[*first - 1];
    if (bucket->thread == key.thread && bucket->event == key.event)
        return *first - 1;
    uint32_t id = idmap_intern(&loader->bucket_index, (uint64_t)key.stack << 32 | key.thread,
                               key.event, profile->buckets.count);
    return id == profile->buckets.count ? vec_push(&profile->buckets, key) : id;
}

// Each charge takes two cache misses in turn. Those of many charges can overlap.
static void settle_charges(struct loader *loader)
{
    struct profile *profile = loader->profile;
    vec_extend_to(&loader->first_bucket_plus_one, loader->interner.nodes.count);
    VEC_FOREACH(charge, &loader->charges)
        __builtin_prefetch(&loader->first_bucket_plus_one.items[charge->key.stack]);
    VEC_FOREACH(charge, &loader->charges) {
        uint32_t first = loader->first_bucket_plus_one.items[charge->key.stack];
        if (first)
            __builtin_prefetch(&profile->buckets.items[first - 1]);
    }
    VEC_FOREACH(charge, &loader->charges) {
        uint32_t id = charge->sample.bucket = bucket_of(loader, charge->key);
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): bucket_of() has pushed it
        profile->buckets.items[id].samples++;
        profile->buckets.items[id].weight += charge->sample.weight;
        if (loader->options->want_timeline)
            vec_push(&profile->timeline, charge->sample);
    }
    loader->charges.count = 0;
}

static struct error *take_sample(void *context, const struct unwound *unwound)
{
    struct loader *loader = context;
    struct profile *profile = loader->profile;
    const struct sample *sample = &unwound->sample;
    const struct event *event = unwound->record->event;

    weights_update(&loader->weights, loader->recording, event, sample);
    vec_extend_to(&loader->totals, loader->recording->events.count);
    VEC_FOREACH(weight, &loader->weights.of_sample) {
        sample_span_add(&loader->span, sample->time);
        sample_span_add(&loader->totals.items[weight->event->index].span, sample->time);
        loader->totals.items[weight->event->index].period_sum += weight->period;
    }
    uint32_t thread = thread_of(loader, &unwound->task);
    if (!loader->thread_passes.items[thread] ||
        !sample_filter_allows_time(&loader->options->filter, sample->time))
        return NULL;

    loader->is_unordered |= sample->time < profile->last_time;
    profile->first_time =
        loader->interner.nodes.count ? MIN(profile->first_time, sample->time) : sample->time;
    profile->last_time = MAX(profile->last_time, sample->time);
    uint32_t node = interner_add_chain(&loader->interner, unwound);
    if (event_is_off_cpu(event)) {
        bool was_preempted = unwound->record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        node = interner_add_marker(&loader->interner, node,
                                   was_preempted ? MARKER_PREEMPTED : MARKER_BLOCKED);
    }
    VEC_FOREACH(weight, &loader->weights.of_sample) {
        struct bucket key = {.event = weight->event->index, .thread = thread, .stack = node};
        uint64_t amount = profile->weighs_samples ? 1 : weight->period;
        vec_push(&loader->charges, (struct charge){key, {sample->time, amount, 0, sample->cpu}});
    }
    if (loader->charges.count >= CHARGES_AT_ONCE)
        settle_charges(loader);
    return NULL;
}

static void prefetch_sample(void *context, const struct unwound *unwound)
{
    interner_prefetch(&((struct loader *)context)->interner, unwound);
}

static struct error *take_record(void *context, const struct record *record)
{
    struct loader *loader = context;
    coverage_observe(&loader->coverage, record);
    losses_observe(&loader->losses, record);
    symbols_observe(loader->interner.symbols, record);
    return NULL;
}

static struct error *choose_event(struct loader *loader)
{
    struct profile *profile = loader->profile;
    VEC_FOREACH(item, &loader->recording->events) {
        const struct event *event = *item;
        vec_push(&profile->events,
                 (struct profile_event){
                     .name = profile_string(profile, event->name),
                     .is_nanoseconds = event_is_clock(&event->attr) || event_is_off_cpu(event),
                 });
    }
    if (loader->options->event)
        return recording_pick_event(loader->recording, loader->options->event, &profile->event);
    profile->event = profile->buckets.count ? NO_ID : 0;
    for (size_t i = loader->totals.count; !profile->buckets.count && i--;)
        if (loader->totals.items[i].span.samples)
            profile->event = i;
    VEC_FOREACH(bucket, &profile->buckets)
        profile->event = MIN(profile->event, bucket->event);
    return NULL;
}

// The events that are not shown are counted, but need no names.
static void set_other_events_aside(struct profile *profile)
{
    VEC_FOREACH(bucket, &profile->buckets) {
        if (bucket->event != profile->event) {
            profile->events.items[bucket->event].samples += bucket->samples;
            profile->events.items[bucket->event].weight += bucket->weight;
            bucket->stack = NO_ID;
        }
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

static void total_events(struct profile *profile)
{
    g_autofree bool *is_incomplete = g_new(bool, profile->stacks.count + 1);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        uint32_t caller = profile->stacks.items[i].caller;
        is_incomplete[i] =
            caller != NO_ID ? is_incomplete[caller]
                            : profile->functions.items[profile_leaf(profile, i)->function].kind ==
                                  FUNCTION_INCOMPLETE;
    }
    VEC_FOREACH(bucket, &profile->buckets) {
        struct profile_event *event = &profile->events.items[bucket->event];
        event->samples += bucket->samples;
        event->weight += bucket->weight;
        event->incomplete += is_incomplete[bucket->stack] ? bucket->samples : 0;
    }
}

static int compare_times(const void *left_item, const void *right_item)
{
    const struct timed_sample *left = left_item, *right = right_item;
    return COMPARE(left->time, right->time) ?: COMPARE(left->bucket, right->bucket);
}

static struct error *finish(struct loader *loader)
{
    struct profile *profile = loader->profile;
    settle_charges(loader);
    interner_finish(&loader->interner);
    idmap_clear(&loader->bucket_index);
    detached_warn(&loader->coverage.detached);
    TRY(choose_event(loader));
    vec_extend_to(&loader->totals, profile->events.count);
    for (size_t i = 0; i < loader->totals.count; i++) {
        if (i == profile->event || loader->options->all_events)
            coverage_warn(&loader->coverage, loader->recording->events.items[i],
                          loader->totals.items[i].span.samples, loader->totals.items[i].period_sum);
    }
    profile->recorded = loader->options->all_events || !loader->totals.count
                            ? loader->span
                            : loader->totals.items[profile->event].span;
    if (!loader->options->all_events)
        set_other_events_aside(profile);
    profile_name_stacks(profile, &loader->interner, loader->options);
    drop_buckets_without_stack(profile);
    total_events(profile);
    if (loader->is_unordered)
        vec_sort(&profile->timeline, compare_times);
    profile->lost = losses_samples(&loader->losses);
    profile->throttles = loader->losses.throttles;
    return NULL;
}

static void loader_clear(struct loader *loader)
{
    interner_clear(&loader->interner);
    coverage_clear(&loader->coverage);
    weights_clear(&loader->weights);
    idmap_clear(&loader->thread_index);
    idmap_clear(&loader->bucket_index);
    vec_free(&loader->first_bucket_plus_one);
    vec_free(&loader->charges);
    vec_free(&loader->thread_passes);
    vec_free(&loader->totals);
}

struct error *profile_load(struct source *source, const struct load_options *options,
                           struct profile **result)
{
    const struct recording *recording = source->recording;
    OWNED(binaries) *binaries = binaries_new(&(struct binaries_options){
        .symfs = options->symfs,
        .kernel_release = recording->os_release,
    });
    OWNED(machine) *machine = machine_new(recording, binaries);
    OWNED(symbols) *symbols = symbols_new(recording, binaries,
                                          &(struct symbols_options){
                                              .symfs = options->symfs,
                                              .vmlinux = options->pipeline.vmlinux,
                                              .want_inlines = !options->no_inlines,
                                              .want_lines = options->want_lines,
                                              .want_patterns = options->full_names,
                                              .threads = options->pipeline.threads,
                                          });
    OWNED(profile) *profile = profile_new();
    profile->weighs_samples = options->weigh_samples;
    CLEANUP(loader_clear)
    struct loader loader = {
        .recording = recording,
        .options = options,
        .profile = profile,
        .interner.symbols = symbols,
    };
    struct sink sink = {.sample = take_sample,
                        .record = take_record,
                        .prefetch = prefetch_sample,
                        .context = &loader};
    TRY(pipeline_run(source, machine, &options->pipeline, &sink));
    TRY(finish(&loader));
    *result = g_steal_pointer(&profile);
    return NULL;
}
