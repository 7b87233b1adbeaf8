// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/counts.h"

#include "base/diag.h"
#include "perfdata/limits.h"
#include "perfdata/note.h"

enum {
    UNSAMPLED_PERCENT_MAX = 10,
    // Every run ends part of the way through a period on each CPU, which is no cause for alarm.
    UNSAMPLED_PERIODS_MIN = 10,
};

void count_append(GByteArray *stream, uint64_t time, const struct count *count)
{
    note_append(stream, NOTE_COUNTS, time, count, sizeof *count);
}

bool count_parse(const struct record *record, struct count *count)
{
    struct note note;
    if (!note_parse(record, &note) || note.kind != NOTE_COUNTS)
        return false;
    cursor_copy(&note.payload, count, sizeof *count);
    return !note.payload.failed && count->event < LIMIT_EVENTS;
}

uint64_t count_estimate(const struct count *count)
{
    if (!count_is_scaled(count))
        return count->value;
    return MIN((__uint128_t)count->value * count->time_enabled / count->time_running, UINT64_MAX);
}

bool coverage_observe(struct coverage *coverage, const struct record *record)
{
    struct count count;
    if (record->type == PERF_RECORD_THROTTLE && record->event) {
        vec_extend_to(&coverage->throttled, record->event->index + 1);
        coverage->throttled.items[record->event->index] = true;
    } else if (count_parse(record, &count) && count.tid == COUNT_TOTAL) {
        if (count.flags & COUNT_STOPS_IF_THROTTLED && count.event < coverage->throttled.count &&
            coverage->throttled.items[count.event])
            count.flags |= COUNT_HAS_NO_VALUE;
        vec_extend_to(&coverage->totals, count.event + 1);
        coverage->totals.items[count.event] = count;
        coverage->lost += count.lost;
    }
    coverage->forks += record->type == PERF_RECORD_FORK;
    return detached_observe(&coverage->detached, record);
}

struct count coverage_total(const struct coverage *coverage, uint32_t event)
{
    return event < coverage->totals.count ? coverage->totals.items[event] : (struct count){0};
}

static const char *find_remedy(const struct event *event, const struct count *total, uint64_t forks,
                               double missing_samples)
{
    bool is_clock = event_is_clock(&event->attr);
    if ((double)total->lost > missing_samples / 2)
        return "samples were lost; record with a lower rate or larger rings (-m)";
    if (count_is_scaled(total))
        return "it had to share a hardware counter; record fewer events at once";
    if (is_clock && event->attr.exclude_kernel)
        return "time in the kernel is not sampled without kernel access, nor is a process that "
               "ends within one period; record as root, with a higher -F, or with -a";
    // A thread leaves up to one period unsampled on each CPU that it ran on.
    if (event->attr.inherit && (double)forks > missing_samples / 4)
        return "each new thread or process starts a fresh period, so short ones are missed; "
               "record with a higher -F, a lower -c, or -a";
    if (event->attr.inherit && is_clock)
        return "its timer fired late, as it does if the rate is too high for the machine or a "
               "virtual machine's host takes the CPU away; try a lower rate, or again";
    if (event->attr.inherit && event->attr.freq)
        return "the kernel was still adjusting its period; record with a fixed one (-c)";
    return "the kernel throttled it, or took no samples on an idle CPU; try a lower rate";
}

static double expected_period(const struct event *event)
{
    double rate = event->attr.sample_period;
    if (!event->attr.freq)
        return rate;
    return event_is_clock(&event->attr) && rate ? 1e9 / rate : 1;
}

// Its value is the sum of the parts' estimates, since each kind of core has its own counters.
static struct count total_of_whole(const struct coverage *coverage, const struct whole_event *whole)
{
    struct count sum = {0};
    VEC_FOREACH(part, &whole->parts) {
        struct count total = coverage_total(coverage, (*part)->index);
        total.value = count_is_known(&total) ? count_estimate(&total) : 0;
        total.time_running = MIN(total.time_running, total.time_enabled);
        count_add(&sum, &total);
        sum.lost += total.lost;
    }
    return sum;
}

void coverage_warn(const struct coverage *coverage, const struct whole_event *whole,
                   uint64_t samples, uint64_t period_sum)
{
    const struct event *event = whole->parts.items[0];
    if (event_is_off_cpu(event))
        return;
    struct count total = total_of_whole(coverage, whole);
    double exact = total.value, missing = exact - (double)period_sum;
    double period = samples ? (double)period_sum / (double)samples : expected_period(event);
    if (100 * missing > UNSAMPLED_PERCENT_MAX * exact && missing > UNSAMPLED_PERIODS_MIN * period)
        diag_warn("%.0f%% of the %s count of %s went unsampled: %s", 100 * missing / exact,
                  count_is_scaled(&total) ? "estimated" : "exact", whole->name,
                  find_remedy(event, &total, coverage->forks, missing / period));
}

void coverage_warn_of_sharing(const struct coverage *coverage, const struct whole_event *whole)
{
    struct count total = total_of_whole(coverage, whole);
    if (count_never_ran(&total))
        diag_warn("%s never got a hardware counter; record fewer events or a smaller group, or "
                  "stop other profilers",
                  whole->name);
    else if (count_is_scaled(&total))
        diag_warn("%s had a hardware counter for only %.1f%% of the time, and has no samples from "
                  "the rest; record fewer events at once",
                  whole->name, 100.0 * (double)total.time_running / (double)total.time_enabled);
}

void coverage_clear(struct coverage *coverage)
{
    vec_free(&coverage->totals);
    vec_free(&coverage->throttled);
    detached_clear(&coverage->detached);
}
