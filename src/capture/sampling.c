// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/sampling.h"

#include "capture/identity.h"
#include "perfdata/sample.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>

static struct error *explain(const struct perf_event_attr *attr, int32_t tid, int group_fd,
                             int errnum)
{
    // The plan has opened it alone.
    if (group_fd >= 0 && event_needs_pmu(attr) && (errnum == EINVAL || errnum == ENOSPC))
        return error_new(
            "its group does not fit: the hardware events of a group each take a counter "
            "of the same PMU, and IBS has only one; split the group");
    return access_explain(attr, tid, errnum);
}

static struct error *open_descriptor(struct sampling *sampling, const struct perf_event_attr *attr,
                                     struct descriptor descriptor, const struct ring *ring,
                                     int group_fd)
{
    descriptor.fd = access_open(attr, descriptor.tid, ring->cpu, group_fd);
    if (descriptor.fd < 0)
        return explain(attr, descriptor.tid, group_fd, errno);
    descriptor.helper_fd = -1;
    descriptor.cpu = ring->cpu;
    descriptor.has_sideband = attr->mmap2;
    ioctl(descriptor.fd, PERF_EVENT_IOC_ID, &descriptor.id);
    vec_push(&sampling->descriptors, descriptor);
    return ring_attach(ring, descriptor.fd);
}

static struct error *open_sideband(struct sampling *sampling, int32_t tid, const struct ring *ring)
{
    const struct perf_event_attr *first = &sampling->events->specs.items[0].attr;
    struct perf_event_attr attr = access_dummy();
    attr.inherit = first->inherit;
    attr.enable_on_exec = first->enable_on_exec;
    attr.sample_id_all = true;
    attr.sample_type = IDENTITY_FIELDS;
    attr.read_format =
        PERF_FORMAT_TOTAL_TIME_RUNNING | (sampling->access->counts_lost ? PERF_FORMAT_LOST : 0);
    plan_add_sideband(&attr, sampling->options, sampling->events, sampling->access);
    return open_descriptor(sampling, &attr, (struct descriptor){.event = NO_ID, .tid = tid}, ring,
                           -1);
}

// A thread's event on some of the CPUs also waits while the thread is on the others. So its times
// cannot tell whether it was short of a counter, but those of a dummy on the same CPUs can.
static bool is_timed_by_dummy(const struct sampling *sampling, const struct event_spec *spec)
{
    return event_needs_pmu(&spec->attr) && !target_is_cpus(sampling->options) &&
           (spec->cpus.count || sampling->options->cpus.count);
}

// With an event of their own, lost records of processes and mappings are counted apart from lost
// samples. But that takes a descriptor for each thread and CPU.
static bool keeps_sideband_apart(const struct sampling *sampling)
{
    enum {
        DESCRIPTORS_MAX = 32 // for each CPU
    };
    VEC_FOREACH(spec, &sampling->events->specs) {
        if (is_timed_by_dummy(sampling, spec))
            return true;
    }
    return sampling->access->counts_lost &&
           (!target_is_running(sampling->options) ||
            sampling->descriptors.count < DESCRIPTORS_MAX * sampling->rings->count);
}

// The helper takes no samples. If it leads, it starts and stops the group in the event's place.
static int open_helper(const struct event_spec *spec, struct perf_event_attr *attr, int32_t tid,
                       int cpu, int leader_fd)
{
    struct perf_event_attr helper = access_counting(attr);
    helper.config = spec->helper;
    helper.config1 = helper.config2 = 0;
    helper.inherit = attr->inherit;
    helper.disabled = attr->disabled;
    helper.enable_on_exec = attr->enable_on_exec;
    helper.pinned = attr->pinned;
    helper.exclusive = attr->exclusive;
    attr->disabled = attr->enable_on_exec = attr->pinned = attr->exclusive = false;
    return access_open(&helper, tid, cpu, leader_fd);
}

// `leader_fd` is that of the event's group, or -1 until there is one.
static struct error *open_event(struct sampling *sampling, const struct event_spec *spec,
                                bool has_sideband, int32_t tid, const struct ring *ring,
                                int *leader_fd)
{
    struct perf_event_attr attr = spec->attr;
    if (has_sideband)
        plan_add_sideband(&attr, sampling->options, sampling->events, sampling->access);
    OWNED_FD helper_fd = spec->helper ? open_helper(spec, &attr, tid, ring->cpu, *leader_fd) : -1;
    if (spec->helper && helper_fd < 0)
        return explain(&attr, tid, *leader_fd, errno);
    if (*leader_fd < 0)
        *leader_fd = helper_fd;
    struct descriptor descriptor = {.event = spec - sampling->events->specs.items, .tid = tid};
    TRY(open_descriptor(sampling, &attr, descriptor, ring, *leader_fd));
    vec_last(&sampling->descriptors).helper_fd = fd_steal(&helper_fd);
    if (*leader_fd < 0)
        *leader_fd = vec_last(&sampling->descriptors).fd;
    return NULL;
}

static struct error *open_on_cpu(struct sampling *sampling, int32_t tid, const struct ring *ring)
{
    bool is_apart = keeps_sideband_apart(sampling), has_sideband = false;
    int leader_fd = -1;
    VEC_FOREACH(spec, &sampling->events->specs) {
        if (spec > sampling->events->specs.items && spec->group != spec[-1].group)
            leader_fd = -1;
        if (!event_runs_on(spec, ring->cpu) || (spec->is_member && leader_fd < 0))
            continue;
        TRY(error_wrap(
            open_event(sampling, spec, !has_sideband && !is_apart, tid, ring, &leader_fd),
            "cannot record %s", spec->name));
        has_sideband = !is_apart;
    }
    // On a hybrid CPU, the events may all belong to another kind of core.
    return has_sideband ? NULL : open_sideband(sampling, tid, ring);
}

struct error *sampling_add(struct sampling *sampling, int32_t tid)
{
    VEC_FOREACH(ring, sampling->rings)
        TRY(open_on_cpu(sampling, tid, ring));
    return NULL;
}

void sampling_close(struct sampling *sampling)
{
    VEC_FOREACH(descriptor, &sampling->descriptors) {
        close(descriptor->fd);
        fd_cleanup(&descriptor->helper_fd);
    }
    vec_free(&sampling->descriptors);
}

// A dummy starts after the events of its CPU and stops before them, so that it never runs longer.
void sampling_enable(const struct sampling *sampling, bool enable)
{
    size_t count = sampling->descriptors.count;
    for (size_t i = 0; i < count; i++) {
        const struct descriptor *descriptor =
            &sampling->descriptors.items[enable ? i : count - 1 - i];
        if (descriptor->event == NO_ID ||
            !sampling->events->specs.items[descriptor->event].is_member)
            ioctl(descriptor->helper_fd < 0 ? descriptor->fd : descriptor->helper_fd,
                  enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

bool sampling_has_ended(struct sampling *sampling)
{
    for (; sampling->first_alive < sampling->descriptors.count; sampling->first_alive++) {
        struct pollfd event = {.fd = sampling->descriptors.items[sampling->first_alive].fd};
        if (poll(&event, 1, 0) <= 0)
            return false;
    }
    return true;
}

static struct count read_descriptor(const struct sampling *sampling,
                                    const struct descriptor *descriptor)
{
    uint64_t format = sampling->events->specs.items[descriptor->event].attr.read_format;
    uint64_t words[2048]; // the kernel's limit for a group
    ssize_t size = read(descriptor->fd, words, sizeof words);
    struct counter_reader reader = counter_reader_start(cursor_over(words, MAX(size, 0)), format);
    for (struct counter counter; size > 0 && counter_reader_next(&reader, &counter);) {
        if (counter.id == descriptor->id)
            return (struct count){.value = counter.value,
                                  .time_enabled = counter.time_enabled,
                                  .time_running = counter.time_running,
                                  .lost = format & PERF_FORMAT_LOST ? words[size / 8 - 1] : 0};
    }
    return (struct count){0};
}

struct dummy_reading {
    uint64_t value, time_running;
    uint64_t lost; // if the kernel counts that
};

// Returns whether it has every field.
static bool read_dummy(const struct descriptor *dummy, struct dummy_reading *reading)
{
    *reading = (struct dummy_reading){0};
    return read(dummy->fd, reading, sizeof *reading) == sizeof *reading;
}

struct sideband_losses sampling_read_sideband_losses(const struct sampling *sampling, int cpu)
{
    struct sideband_losses losses = {.is_counted = true};
    VEC_FOREACH(descriptor, &sampling->descriptors) {
        if (!descriptor->has_sideband || descriptor->cpu != cpu)
            continue;
        struct dummy_reading reading;
        if (descriptor->event == NO_ID && read_dummy(descriptor, &reading))
            losses.count += reading.lost;
        else
            losses.is_counted = false;
    }
    return losses;
}

// Adds the thread's time on the dummy's CPU to the events that it times.
static void add_dummys_time(const struct sampling *sampling, const struct descriptor *dummy,
                            struct count *totals)
{
    struct dummy_reading reading;
    read_dummy(dummy, &reading);
    VEC_FOREACH(spec, &sampling->events->specs) {
        if (is_timed_by_dummy(sampling, spec) && event_runs_on(spec, dummy->cpu))
            totals[spec - sampling->events->specs.items].time_enabled += reading.time_running;
    }
}

void sampling_read(const struct sampling *sampling, struct count *totals)
{
    // A thread's events on all CPUs are enabled at once, and run in turn.
    g_autofree struct count *of_thread = g_new0(struct count, sampling->events->specs.count);
    VEC_FOREACH(descriptor, &sampling->descriptors) {
        if (descriptor->event == NO_ID) {
            add_dummys_time(sampling, descriptor, totals);
            continue;
        }
        const struct event_spec *spec = &sampling->events->specs.items[descriptor->event];
        struct count count = read_descriptor(sampling, descriptor);
        struct count *total = &totals[descriptor->event], *thread = &of_thread[descriptor->event];
        total->time_running += count.time_running;
        total->value += count.value;
        total->lost += count.lost;
        total->flags = event_needs_pmu(&spec->attr) ? COUNT_STOPS_IF_THROTTLED : 0;
        if (is_timed_by_dummy(sampling, spec))
            continue;
        if (descriptor->tid == -1 || descriptor->tid != thread->tid)
            *thread = (struct count){.tid = descriptor->tid};
        total->time_enabled += count.time_enabled - MIN(count.time_enabled, thread->time_enabled);
        thread->time_enabled = MAX(thread->time_enabled, count.time_enabled);
    }
}
