// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/load.h"

#include "profile/build.h"

static struct error *warn_of_unsampled(const struct collector *collector,
                                       const struct profile *profile)
{
    const struct selection *selection = &collector->options->selection;
    OWNED_WHOLE_EVENTS events = {0};
    TRY(selection_find_events(selection, collector->recording, &events));
    VEC_FOREACH(whole, &events.all) {
        uint64_t samples = 0, period_sum = 0;
        VEC_FOREACH(part, &whole->parts) {
            if ((*part)->index >= collector->totals.count)
                continue;
            samples += collector->totals.items[(*part)->index].span.samples;
            period_sum += collector->totals.items[(*part)->index].period_sum;
        }
        if (selection->all_events || profile_shows(profile, whole - events.all.items))
            coverage_warn(&collector->coverage, whole, samples, period_sum);
    }
    return NULL;
}

struct error *loaded_read(struct source *source, const struct load_options *options,
                          struct loaded *loaded)
{
    loaded->pipeline = pipeline_new(source, &options->pipeline);
    struct collector *collector = loaded->collector = collector_new(loaded->pipeline, options);
    struct sink sink = collector_sink(collector);
    TRY(pipeline_run(loaded->pipeline, &sink));
    collector_finish(collector);
    detached_warn(&collector->coverage.detached);
    TRY(profile_build(collector, &options->selection, &loaded->profile, &loaded->event));
    return warn_of_unsampled(collector, loaded->profile);
}

void loaded_clear(struct loaded *loaded)
{
    g_clear_pointer(&loaded->profile, profile_free);
    g_clear_pointer(&loaded->collector, collector_free);
    g_clear_pointer(&loaded->pipeline, pipeline_free);
}

struct error *profile_load(struct source *source, const struct load_options *options,
                           struct profile **result, uint32_t *event)
{
    OWNED_LOADED loaded = {0};
    TRY(loaded_read(source, options, &loaded));
    *result = g_steal_pointer(&loaded.profile);
    *event = loaded.event;
    return NULL;
}
