// SPDX-License-Identifier: GPL-3.0-or-later
// Which samples a profile shows, and how. Zero lets everything through.
#pragma once

#include "perfdata/event_parts.h"
#include "process/machine.h"

typedef VEC(const char *) name_list;

struct sample_filter {
    VEC(int32_t) pids, tids;
    VEC(char *) comms;
    uint64_t start_time, end_time; // an end of 0 is no end
};

struct selection {
    const char *event;     // or NULL for the first that has samples
    name_list more_events; // to show beside it
    bool all_events;       // keep the buckets of the other events too
    // Without any, the weight is the period, or the latency in a view of data that has it.
    bool weigh_samples, weigh_periods, weigh_latency;
    bool no_inlines;
    name_list data, levels;
    struct sample_filter filter;
    GRegex *hide, *focus; // or NULL
};

bool sample_filter_allows_task(const struct sample_filter *filter, const struct task *task);

static inline bool selection_names_weight(const struct selection *selection)
{
    return selection->weigh_samples || selection->weigh_periods || selection->weigh_latency;
}

static inline bool sample_filter_allows_time(const struct sample_filter *filter, uint64_t time)
{
    return time >= filter->start_time && (!filter->end_time || time <= filter->end_time);
}

// As whole_events_find(), with the names that the selection has.
MUST_CHECK struct error *selection_find_events(const struct selection *selection,
                                               const struct recording *recording,
                                               struct whole_events *events);
void selection_clear(struct selection *selection);
