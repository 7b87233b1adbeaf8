// SPDX-License-Identifier: GPL-3.0-or-later
// A recording's totals for each event and thread. It needs no stacks, so nothing is unwound.
#pragma once

#include "perfdata/counts.h"
#include "profile/load.h"

struct tally_cell {
    uint64_t samples, period_sum;
    uint64_t count; // from the counter, if `has_count`
    bool has_count, is_scaled;
};

struct tally_event {
    const struct event *event;
    struct tally_cell total;
    uint64_t lost;
    bool has_thread_counts;
};

struct tally_thread {
    uint32_t thread; // as in its task
    int32_t pid, tid;
    char *comm;                   // the last that it had; raw bytes
    VEC(struct tally_cell) cells; // by the event's index in the recording
};

struct tally {
    VEC(struct tally_event) events;
    VEC(struct tally_thread) threads; // by pid, then tid
    struct sample_span recorded;      // of all events
};

// Heeds the options' event and filter. The result borrows the source's recording.
MUST_CHECK struct error *tally_load(struct source *source, const struct load_options *options,
                                    struct tally **result);
void tally_free(struct tally *tally);
DEFINE_OWNED(tally)

static inline struct tally_cell tally_cell_of(const struct tally_thread *thread,
                                              const struct tally_event *column)
{
    size_t index = column->event->index;
    return index < thread->cells.count ? thread->cells.items[index] : (struct tally_cell){0};
}
