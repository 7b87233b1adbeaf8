// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/collector.h"

#include "perfdata/stack_notes.h"

enum {
    CHARGES_AT_ONCE = 256
};

// A sample on its way into its bucket.
struct charge {
    struct bucket key;
    struct timed_sample sample;
};

static uint32_t thread_of(struct collector *collector, const struct task *task)
{
    uint32_t id = idmap_intern(&collector->thread_index, (uintptr_t)task->comm, task->thread,
                               collector->threads.count);
    if (id == collector->threads.count) {
        bool is_wanted = sample_filter_allows_task(&collector->options->selection.filter, task);
        vec_push(&collector->threads, (struct collected_thread){*task, .is_wanted = is_wanted});
    }
    return id;
}

// Most stacks occur in one thread and event only, so the first bucket of each is kept at hand.
static uint32_t bucket_of(struct collector *collector, struct bucket key)
{
    uint32_t *first = &collector->first_bucket_plus_one.items[key.stack];
    if (!*first)
        *first = vec_push(&collector->buckets, key) + 1;
    const struct bucket *bucket = &collector->buckets.items[*first - 1];
    if (bucket->thread == key.thread && bucket->event == key.event && bucket->access == key.access)
        return *first - 1;
    uint32_t id = idmap_intern(&collector->bucket_index, (uint64_t)key.stack << 32 | key.thread,
                               key.access ?: key.event, collector->buckets.count);
    return id == collector->buckets.count ? vec_push(&collector->buckets, key) : id;
}

// Each charge takes two cache misses in turn. Those of many charges can overlap.
void collector_settle(struct collector *collector)
{
    if (!collector->charges.count)
        return;
    vec_extend_to(&collector->first_bucket_plus_one, collector->interner.nodes.count);
    VEC_FOREACH(charge, &collector->charges)
        __builtin_prefetch(&collector->first_bucket_plus_one.items[charge->key.stack]);
    VEC_FOREACH(charge, &collector->charges) {
        uint32_t first = collector->first_bucket_plus_one.items[charge->key.stack];
        if (first)
            __builtin_prefetch(&collector->buckets.items[first - 1]);
    }
    VEC_FOREACH(charge, &collector->charges) {
        uint32_t id = charge->sample.bucket = bucket_of(collector, charge->key);
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): bucket_of() has pushed it
        collector->buckets.items[id].samples++;
        collector->buckets.items[id].weight += charge->sample.weight;
        if (collector->options->want_timeline)
            vec_push(&collector->timeline, charge->sample);
    }
    collector->charges.count = 0;
}

static struct error *take_sample(void *context, const struct unwound *unwound)
{
    struct collector *collector = context;
    const struct sample *sample = &unwound->sample;
    const struct event *event = unwound->record->event;

    weights_update(&collector->weights, collector->recording, event, sample);
    vec_extend_to(&collector->totals, collector->recording->events.count);
    VEC_FOREACH(weight, &collector->weights.of_sample) {
        sample_span_add(&collector->span, sample->time);
        sample_span_add(&collector->totals.items[weight->event->index].span, sample->time);
        collector->totals.items[weight->event->index].period_sum += weight->period;
    }
    uint32_t thread = thread_of(collector, &unwound->task);
    if (!collector->threads.items[thread].is_wanted ||
        !sample_filter_allows_time(&collector->options->selection.filter, sample->time))
        return NULL;

    collector->is_unordered |= sample->time < collector->span.last_time;
    sample_span_add(&collector->threads.items[thread].span, sample->time);
    uint32_t node = interner_add_chain(&collector->interner, unwound);
    if (event_is_off_cpu(event)) {
        bool was_preempted = unwound->record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        node = interner_add_marker(&collector->interner, node,
                                   was_preempted ? MARKER_PREEMPTED : MARKER_BLOCKED);
    }
    VEC_FOREACH(weight, &collector->weights.of_sample) {
        struct bucket key = {.event = weight->event->index, .thread = thread, .stack = node};
        if (collector->accesses.fields)
            key.access = accesses_add(&collector->accesses, unwound, weight->event);
        vec_push(&collector->charges,
                 (struct charge){key, {sample->time, weight->period, 0, sample->cpu}});
    }
    if (collector->charges.count >= CHARGES_AT_ONCE)
        collector_settle(collector);
    return NULL;
}

static void prefetch_sample(void *context, const struct unwound *unwound)
{
    interner_prefetch(&((struct collector *)context)->interner, unwound);
}

static struct error *take_record(void *context, const struct record *record,
                                 const struct task *task)
{
    struct collector *collector = context;
    coverage_observe(&collector->coverage, record);
    losses_observe(&collector->losses, record);
    collector->read_obstacles |= read_obstacles_of(record);
    symbols_observe(collector->interner.symbols, record, task);
    return NULL;
}

struct sink collector_sink(struct collector *collector)
{
    return (struct sink){.sample = take_sample,
                         .record = take_record,
                         .prefetch = prefetch_sample,
                         .context = collector};
}

static unsigned wanted_fields(const struct load_options *options)
{
    const struct selection *selection = &options->selection;
    unsigned fields = options->access_fields | (selection->data.count ? ACCESS_DATA : 0) |
                      (selection->levels.count ? ACCESS_LEVEL : 0);
    return fields | (selection->weigh_latency || fields & ~ACCESS_CPU ? ACCESS_LATENCY : 0);
}

struct collector *collector_new(const struct pipeline *pipeline, const struct load_options *options)
{
    struct collector *collector = g_new(struct collector, 1);
    *collector = (struct collector){.recording = pipeline_recording(pipeline),
                                    .options = options,
                                    .interner.symbols = symbols_for(pipeline, options),
                                    .accesses.fields = wanted_fields(options)};
    if (collector->accesses.fields & ACCESS_DATA)
        machine_name_data(pipeline_machine(pipeline));
    return collector;
}

void collector_finish(struct collector *collector)
{
    collector_settle(collector);
    interner_finish(&collector->interner);
    weights_clear(&collector->weights);
    idmap_clear(&collector->thread_index);
    idmap_clear(&collector->bucket_index);
    vec_free(&collector->first_bucket_plus_one);
    vec_free(&collector->charges);
}

void collector_free(struct collector *collector)
{
    collector_finish(collector);
    symbols_free(collector->interner.symbols);
    accesses_clear(&collector->accesses);
    interner_clear(&collector->interner);
    coverage_clear(&collector->coverage);
    vec_free(&collector->threads);
    vec_free(&collector->buckets);
    vec_free(&collector->timeline);
    vec_free(&collector->totals);
    g_free(collector);
}
