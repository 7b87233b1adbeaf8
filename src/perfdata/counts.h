// SPDX-License-Identifier: GPL-3.0-or-later
// Exact counts, read from the counters, and how much of them the samples stand for.
#pragma once

#include "perfdata/detached.h"
#include "perfdata/event_parts.h"

enum {
    COUNT_TOTAL = -1
};

enum count_flags {
    // IBS samples, but keeps no count that is worth showing. The times and the losses hold.
    COUNT_HAS_NO_VALUE = 1,
    // Of a thread, on one kind of core. It holds only if the event's total is exact.
    COUNT_HIDES_SHARING = 2,
    // A total from the sampled hardware event itself, whose times do not show such stops.
    COUNT_STOPS_IF_THROTTLED = 4,
};

// The payload of a NOTE_COUNTS. The note's time is when the counter was read.
struct count {
    uint32_t event, flags;
    int32_t pid, tid; // both COUNT_TOTAL for the sum over all that was recorded
    uint64_t value;
    uint64_t time_enabled, time_running; // these differ if the counter had to be shared
    uint64_t lost; // in a total: this event's lost samples, if the kernel told
};

void count_append(GByteArray *stream, uint64_t time, const struct count *count);
// False if the record is not a count.
bool count_parse(const struct record *record, struct count *count);

static inline bool count_never_ran(const struct count *count)
{
    return count->time_enabled && !count->time_running;
}

static inline bool count_is_known(const struct count *count)
{
    return !count_never_ran(count) && !(count->flags & COUNT_HAS_NO_VALUE);
}

// The times of several CPUs do not add up to the last nanosecond.
static inline bool count_is_scaled(const struct count *count)
{
    return count->time_running &&
           count->time_running < count->time_enabled - count->time_enabled / 1000;
}

static inline bool count_is_exact(const struct count *count)
{
    return count_is_known(count) && !count_is_scaled(count);
}

static inline void count_add(struct count *sum, const struct count *count)
{
    sum->value += count->value;
    sum->time_enabled += count->time_enabled;
    sum->time_running += count->time_running;
}

// The value, scaled up to the whole time.
uint64_t count_estimate(const struct count *count);

// Zero is the state before the first record.
struct coverage {
    VEC(struct count) totals;
    VEC(bool) throttled;      // by event
    uint64_t lost;            // their sum
    uint64_t forks;           // threads and processes that were started
    struct detached detached; // which the totals leave out
};

// Takes every record that is not a sample. Returns true for the exit of a detached process.
bool coverage_observe(struct coverage *coverage, const struct record *record);
// All zero if the recording has none.
struct count coverage_total(const struct coverage *coverage, uint32_t event);
// Warns, with the remedy, if the samples leave out over 10% of the event's exact count.
// The sums are those of all its samples, before any filter.
void coverage_warn(const struct coverage *coverage, const struct whole_event *whole,
                   uint64_t samples, uint64_t period_sum);
// Warns if the event was without a hardware counter for any of the time.
void coverage_warn_of_sharing(const struct coverage *coverage, const struct whole_event *whole);
void coverage_clear(struct coverage *coverage);
