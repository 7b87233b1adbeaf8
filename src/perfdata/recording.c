// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/recording.h"

#include "base/clock.h"

struct recording *recording_new(void)
{
    return g_new0(struct recording, 1);
}

void recording_free(struct recording *recording)
{
    VEC_FOREACH(event, &recording->events) {
        g_free((*event)->name);
        vec_free(&(*event)->ids);
        g_free(*event);
    }
    VEC_FOREACH(file, &recording->files)
        g_free(file->path);
    vec_free(&recording->events);
    vec_free(&recording->files);
    idmap_clear(&recording->event_by_id);
    g_bytes_unref(recording->tracing_data);
    g_free(recording->arch);
    g_free(recording->os_release);
    g_free(recording);
}

struct event *recording_add_event(struct recording *recording, const struct perf_event_attr *attr,
                                  const char *name)
{
    struct event *event = g_new0(struct event, 1);
    event->attr = *attr;
    event->name = name ? g_strdup(name) : event_name_from_attr(attr);
    event->index = vec_push(&recording->events, event);
    return event;
}

void recording_add_id(struct recording *recording, struct event *event, uint64_t id)
{
    size_t known = recording->event_by_id.count;
    idmap_intern(&recording->event_by_id, id, 0, event->index);
    if (recording->event_by_id.count > known)
        vec_push(&event->ids, id);
}

struct event *recording_find_event(const struct recording *recording, uint64_t id)
{
    uint32_t index = idmap_find(&recording->event_by_id, id, 0);
    return index == NO_ID ? NULL : recording->events.items[index];
}

int64_t recording_date(const struct recording *recording, uint64_t time)
{
    uint64_t first = recording->first_sample_time, last = MAX(recording->last_sample_time, first);
    time = CLAMP(time, first, last);
    uint64_t latest = recording->written_at - MIN(last - time, (uint64_t)recording->written_at);
    // Until the next boot, perf's clock is close to the monotonic one.
    uint64_t by_clock = time + clock_now(CLOCK_REALTIME) - clock_now(CLOCK_MONOTONIC);
    bool is_plausible = recording->created_at && by_clock < latest &&
                        by_clock >= recording->created_at + (time - first);
    return (int64_t)(is_plausible ? by_clock : latest);
}

bool event_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

bool event_is_off_cpu(const struct event *event)
{
    return g_str_equal(event->name, OFF_CPU_EVENT_NAME);
}
