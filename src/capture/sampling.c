// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/sampling.h"

#include "capture/identity.h"
#include "perfdata/sample.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>

static struct error *open_descriptor(struct sampling *sampling, const struct perf_event_attr *attr,
                                     struct descriptor descriptor, const struct ring *ring,
                                     int group_fd)
{
    descriptor.fd = access_open(attr, descriptor.tid, ring->cpu, group_fd);
    if (descriptor.fd < 0)
        return access_explain(attr, descriptor.tid, errno);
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
    attr.read_format = sampling->access->counts_lost ? PERF_FORMAT_LOST : 0;
    plan_add_sideband(&attr, sampling->options, sampling->access);
    return open_descriptor(sampling, &attr, (struct descriptor){.event = NO_ID, .tid = tid}, ring,
                           -1);
}

// With an event of their own, lost records of processes and mappings are counted apart from lost
// samples. But that takes a descriptor for each thread and CPU.
static bool keeps_sideband_apart(const struct sampling *sampling)
{
    enum {
        DESCRIPTORS_MAX = 32 // for each CPU
    };
    return sampling->access->counts_lost &&
           (!target_is_running(sampling->options) ||
            sampling->descriptors.count < DESCRIPTORS_MAX * sampling->rings->count);
}

static struct error *open_on_cpu(struct sampling *sampling, int32_t tid, const struct ring *ring)
{
    bool is_apart = keeps_sideband_apart(sampling), has_sideband = false;
    int leader_fd = -1;
    VEC_FOREACH(spec, &sampling->events->specs) {
        if (!spec->is_member)
            leader_fd = -1;
        if (!event_runs_on(spec, ring->cpu) || (spec->is_member && leader_fd < 0))
            continue;
        struct perf_event_attr attr = spec->attr;
        if (!has_sideband && !is_apart)
            plan_add_sideband(&attr, sampling->options, sampling->access);
        has_sideband = !is_apart;
        struct descriptor descriptor = {.event = spec - sampling->events->specs.items, .tid = tid};
        TRY(error_wrap(open_descriptor(sampling, &attr, descriptor, ring, leader_fd),
                       "cannot record %s", spec->name));
        if (!spec->is_member)
            leader_fd = vec_last(&sampling->descriptors).fd;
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
    VEC_FOREACH(descriptor, &sampling->descriptors)
        close(descriptor->fd);
    vec_free(&sampling->descriptors);
}

void sampling_enable(const struct sampling *sampling, bool enable)
{
    VEC_FOREACH(descriptor, &sampling->descriptors) {
        if (descriptor->event == NO_ID ||
            !sampling->events->specs.items[descriptor->event].is_member)
            ioctl(descriptor->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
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

struct sideband_losses sampling_read_sideband_losses(const struct sampling *sampling, int cpu)
{
    struct sideband_losses losses = {.is_counted = true};
    VEC_FOREACH(descriptor, &sampling->descriptors) {
        if (!descriptor->has_sideband || descriptor->cpu != cpu)
            continue;
        struct {
            uint64_t value, lost;
        } counts;
        if (descriptor->event == NO_ID &&
            read(descriptor->fd, &counts, sizeof counts) == sizeof counts)
            losses.count += counts.lost;
        else
            losses.is_counted = false;
    }
    return losses;
}

void sampling_read(const struct sampling *sampling, struct count *totals)
{
    // A thread's events on all CPUs are enabled at once, and run in turn.
    g_autofree struct count *of_thread = g_new0(struct count, sampling->events->specs.count);
    VEC_FOREACH(descriptor, &sampling->descriptors) {
        if (descriptor->event == NO_ID)
            continue;
        struct count count = read_descriptor(sampling, descriptor);
        struct count *total = &totals[descriptor->event], *thread = &of_thread[descriptor->event];
        if (descriptor->tid == -1 || descriptor->tid != thread->tid)
            *thread = (struct count){.tid = descriptor->tid};
        total->time_enabled += count.time_enabled - MIN(count.time_enabled, thread->time_enabled);
        thread->time_enabled = MAX(thread->time_enabled, count.time_enabled);
        total->time_running += count.time_running;
        total->value += count.value;
        total->lost += count.lost;
    }
}
