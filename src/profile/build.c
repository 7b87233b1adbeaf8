// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/build.h"

#include "profile/naming.h"
#include "profile/shaping.h"

static void copy_events(struct profile *profile, const struct collector *collector,
                        const struct whole_events *events)
{
    VEC_FOREACH(whole, &events->all) {
        const struct event *event = whole->parts.items[0];
        vec_push(&profile->events,
                 (struct profile_event){
                     .name = profile_string(profile, whole->name),
                     .measure = measure_of(whole, &collector->coverage),
                     .is_nanoseconds = event_is_clock(&event->attr) || event_is_off_cpu(event),
                 });
    }
}

static void copy_threads(struct profile *profile, const struct collector *collector)
{
    VEC_FOREACH(thread, &collector->threads) {
        const struct task *task = &thread->task;
        vec_push(&profile->threads,
                 (struct thread){task->pid, task->tid, profile_string(profile, task->comm)});
    }
}

// Adds up the buckets anew, from the samples within the filter's time.
static struct sample_span recount(struct profile *profile, const struct collector *collector,
                                  const struct sample_filter *filter, const bool *passes)
{
    struct sample_span span = {0};
    VEC_FOREACH(bucket, &profile->buckets)
        bucket->samples = bucket->weight = 0;
    VEC_FOREACH(sample, &collector->timeline) {
        struct bucket *bucket = &profile->buckets.items[sample->bucket];
        if (passes[bucket->thread] && sample_filter_allows_time(filter, sample->time)) {
            bucket->samples++;
            bucket->weight += sample->weight;
            sample_span_add(&span, sample->time);
        }
    }
    return span;
}

// The buckets keep their indexes, and those that are ruled out lose their stack.
static void copy_samples(struct profile *profile, const struct collector *collector,
                         const struct sample_filter *filter)
{
    g_autofree bool *passes = g_new0(bool, collector->threads.count + 1);
    struct sample_span span = {0};
    for (size_t i = 0; i < collector->threads.count; i++) {
        const struct collected_thread *thread = &collector->threads.items[i];
        passes[i] = sample_filter_allows_task(filter, &thread->task);
        if (passes[i])
            sample_span_join(&span, &thread->span);
    }
    profile->buckets.count = profile->buckets.capacity = collector->buckets.count;
    profile->buckets.items =
        g_memdup2(collector->buckets.items, collector->buckets.count * sizeof(struct bucket));
    const struct sample_filter *own = &collector->options->selection.filter;
    if (filter->start_time != own->start_time || filter->end_time != own->end_time)
        span = recount(profile, collector, filter, passes);
    profile->first_time = span.first_time;
    profile->last_time = span.last_time;

    VEC_FOREACH(bucket, &profile->buckets) {
        if (!passes[bucket->thread] || !bucket->samples)
            bucket->stack = NO_ID;
        if (profile->weighs_samples)
            bucket->weight = bucket->samples;
    }
    VEC_FOREACH(sample, &collector->timeline) {
        if (!sample_filter_allows_time(filter, sample->time))
            continue;
        vec_push(&profile->timeline, *sample);
        if (profile->weighs_samples)
            vec_last(&profile->timeline).weight = 1;
    }
}

// The first that has the data in question, or else samples within the filter, or else outside it.
static uint32_t default_event(const struct profile *profile, const struct collector *collector,
                              const struct whole_events *events, const struct selection *selection)
{
    uint32_t event = accesses_best_event(&collector->accesses, events, selection);
    if (event != NO_ID)
        return event;
    VEC_FOREACH(bucket, &profile->buckets) {
        if (bucket->stack != NO_ID)
            event = MIN(event, bucket->event);
    }
    for (uint32_t i = 0; event == NO_ID && i < collector->totals.count; i++) {
        if (collector->totals.items[i].span.samples)
            event = events->of_part.items[i];
    }
    return event == NO_ID ? 0 : event;
}

static struct sample_span span_of_shown(const struct profile *profile,
                                        const struct collector *collector,
                                        const struct whole_events *events)
{
    struct sample_span span = {0};
    for (size_t i = 0; i < events->of_part.count; i++) {
        if (profile_shows(profile, events->of_part.items[i]))
            sample_span_join(&span, &collector->totals.items[i].span);
    }
    return span;
}

// They are counted, but need no names.
static void set_other_events_aside(struct profile *profile)
{
    VEC_FOREACH(bucket, &profile->buckets) {
        if (bucket->stack != NO_ID && !profile_shows(profile, bucket->event)) {
            profile->events.items[bucket->event].samples += bucket->samples;
            profile->events.items[bucket->event].weight += bucket->weight;
            bucket->stack = NO_ID;
        }
    }
}

static int compare_times(const void *left_item, const void *right_item)
{
    const struct timed_sample *left = left_item, *right = right_item;
    return COMPARE(left->time, right->time) ?: COMPARE(left->bucket, right->bucket);
}

struct error *profile_build(struct collector *collector, const struct selection *selection,
                            struct profile **result, uint32_t *event)
{
    OWNED_WHOLE_EVENTS events = {0};
    TRY(selection_find_events(selection, collector->recording, &events));
    collector_settle(collector);
    vec_extend_to(&collector->totals, collector->recording->events.count);

    OWNED(profile) *profile = profile_new();
    profile->weighs_samples = selection->weigh_samples;
    profile->lost = losses_samples(&collector->losses);
    profile->read_obstacles = collector->read_obstacles;
    profile->throttles = collector->losses.throttles;
    copy_events(profile, collector, &events);
    copy_threads(profile, collector);
    copy_samples(profile, collector, &selection->filter);
    VEC_FOREACH(bucket, &profile->buckets)
        bucket->event = events.of_part.items[bucket->event];
    VEC_FOREACH(picked, &events.picked)
        vec_push(&profile->shown, *picked);
    if (!profile->shown.count)
        vec_push(&profile->shown, default_event(profile, collector, &events, selection));
    *event = profile->shown.items[0];
    profile->recorded =
        selection->all_events ? collector->span : span_of_shown(profile, collector, &events);
    TRY(accesses_apply(&collector->accesses, &events, selection, profile));
    if (!selection->all_events)
        set_other_events_aside(profile);

    profile_name_stacks(profile, &collector->interner, collector->options->full_names);
    profile_shape(profile, selection);
    profile_total_events(profile);
    if (collector->is_unordered)
        vec_sort(&profile->timeline, compare_times);
    *result = g_steal_pointer(&profile);
    return NULL;
}
