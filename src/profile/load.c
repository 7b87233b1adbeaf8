// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/load.h"

#include "profile/build.h"

struct error *profile_load(struct source *source, const struct load_options *options,
                           struct profile **result, uint32_t *event)
{
    OWNED(pipeline) *pipeline = pipeline_new(source, &options->pipeline);
    OWNED(collector) *collector = collector_new(pipeline, options);
    struct sink sink = collector_sink(collector);
    TRY(pipeline_run(pipeline, &sink));
    collector_finish(collector);
    detached_warn(&collector->coverage.detached);
    TRY(profile_build(collector, &options->selection, result, event));
    for (size_t i = 0; i < collector->totals.count; i++) {
        const struct event_total *total = &collector->totals.items[i];
        if (i == *event || options->selection.all_events)
            coverage_warn(&collector->coverage, source->recording->events.items[i],
                          total->span.samples, total->period_sum);
    }
    return NULL;
}
