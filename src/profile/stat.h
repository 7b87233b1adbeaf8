// SPDX-License-Identifier: GPL-3.0-or-later
// A recording's totals for each event and thread. It needs no stacks, so nothing is unwound.
#pragma once

#include "perfdata/counts.h"
#include "profile/load.h"

struct stat_cell {
    uint64_t samples, period_sum;
    uint64_t count; // from the counter, if `has_count`
    bool has_count, is_scaled;
    bool hides_sharing; // as COUNT_HIDES_SHARING
};

struct stat_event {
    const char *name;
    const struct event *event; // its first part, whose cells hold the sums of all
    struct stat_cell total;
    uint64_t lost;
    bool has_thread_counts;
};

struct stat_thread {
    uint32_t thread; // as in its task
    int32_t pid, tid;
    char *comm; // the last that it had; raw bytes
    uint64_t named_at;
    VEC(struct stat_cell) cells; // by the event's index in the recording
};

struct stat_table {
    struct whole_events wholes;
    VEC(struct stat_event) events;
    VEC(struct stat_thread) threads; // by pid, then tid
    struct sample_span recorded;     // of all events
};

// Heeds the options' event and filter. The result borrows the source's recording.
MUST_CHECK struct error *stat_load(struct source *source, const struct load_options *options,
                                   struct stat_table **result);
void stat_table_free(struct stat_table *stats);
DEFINE_OWNED(stat_table)

static inline struct stat_cell stat_cell_of(const struct stat_thread *thread,
                                            const struct stat_event *column)
{
    size_t index = column->event->index;
    return index < thread->cells.count ? thread->cells.items[index] : (struct stat_cell){0};
}
