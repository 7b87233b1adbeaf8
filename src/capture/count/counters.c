// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/count/counters.h"

#include <errno.h>
#include <sys/ioctl.h>

enum {
    LOCKABLE_SHARE = 12, // a twelfth; the sampled events need the rest
    BUDGET_MAX = 16 << 20,
    RING_SIZE_MIN = 16 << 10,
    RING_SIZE_MAX = 256 << 10, // a pool of 5,000 threads may exit at once
    LARGEST_RECORD = 64,
};

static size_t share_of(size_t budget, size_t ring_count, size_t most)
{
    return ring_size_within(CLAMP(budget / ring_count, RING_SIZE_MIN, most));
}

size_t counters_locked_bytes(const struct counters *counters)
{
    size_t bytes = 0;
    VEC_FOREACH(counter, &counters->families) {
        VEC_FOREACH(part, &counter->parts)
            bytes += part->ring.size + getpagesize();
    }
    return bytes;
}

static size_t choose_ring_size(const struct counting *way, size_t ring_count)
{
    return share_of(MIN(ring_lockable_bytes() / LOCKABLE_SHARE, BUDGET_MAX), ring_count,
                    way == &counting_each ? BUDGET_MAX / 8 : RING_SIZE_MAX);
}

static struct error *refuse(const struct event_spec *spec, const struct perf_event_attr *attr,
                            int tid)
{
    return error_wrap(access_explain(attr, tid, errno),
                      "cannot count %s for each thread (--no-thread-counts goes without)",
                      spec->name);
}

static struct error *open_parts(struct family_counter *counter, const number_list *cpus,
                                size_t ring_size)
{
    struct perf_event_attr attr = counting_attr(counter->spec);
    counter->way->prepare(&attr);
    counter->anchor_fd = access_open(&attr, counter->pid, -1, -1);
    if (counter->anchor_fd < 0)
        return refuse(counter->spec, &attr, counter->pid);
    attr.inherit = attr.enable_on_exec = true;
    VEC_FOREACH(each, cpus) {
        int cpu = *each;
        if (!event_runs_on(counter->spec, cpu) && attr.type != PERF_TYPE_SOFTWARE)
            continue;
        int fd = access_open(&attr, counter->pid, cpu, -1);
        if (fd < 0)
            return refuse(counter->spec, &attr, counter->pid);
        vec_push(&counter->parts, (struct counter_part){.fd = fd});
        struct ring *ring = &vec_last(&counter->parts).ring;
        TRY(ring_open_up_to(cpu, ring_size, counter->way->is_urgent, ring));
        TRY(ring_attach(ring, fd));
    }
    return NULL;
}

static void free_thread(void *item)
{
    struct counted_thread *thread = item;
    fd_cleanup(&thread->fd);
    g_free(thread);
}

static const struct counting *choose_fallback(const struct event_spec *spec)
{
    bool is_clock = event_is_clock(&spec->attr);
    return is_clock || event_needs_pmu(&spec->attr) ? &counting_late : &counting_each;
}

struct error *counters_follow(struct counters *counters, const struct event_list *events,
                              const number_list *cpus, int32_t pid)
{
    bool kernel_reports_exits = counting_at_exit_works();
    VEC_FOREACH(spec, &events->specs) {
        if (!spec->has_twin)
            continue;
        struct family_counter counter = {
            .way = kernel_reports_exits ? &counting_at_exit : choose_fallback(spec),
            .spec = spec,
            .event = spec - events->specs.items,
            .pid = pid,
            .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
        };
        vec_push(&counters->families, counter);
        TRY(open_parts(&vec_last(&counters->families), cpus,
                       choose_ring_size(counter.way, events->specs.count * cpus->count)));
    }
    return NULL;
}

void counters_greet(struct counters *counters, int32_t pid)
{
    VEC_FOREACH(counter, &counters->families) {
        counter->pid = pid;
        if (counter->way->greet)
            counter->way->greet(counter);
    }
}

struct error *counters_attach(struct counters *counters, const struct event_list *events,
                              const thread_list *threads)
{
    VEC_FOREACH(spec, &events->specs) {
        if (!spec->has_twin)
            continue;
        struct perf_event_attr attr = counting_attr(spec);
        VEC_FOREACH(thread, threads) {
            struct own_counter counter = {
                .fd = access_open(&attr, thread->tid, -1, -1),
                .spec = spec,
                .count = {.event = spec - events->specs.items,
                          .pid = thread->pid,
                          .tid = thread->tid},
            };
            if (counter.fd >= 0)
                vec_push(&counters->own, counter);
            else if (errno != ESRCH)
                return refuse(spec, &attr, thread->tid);
        }
    }
    return NULL;
}

void counters_close(struct counters *counters)
{
    VEC_FOREACH(counter, &counters->families) {
        VEC_FOREACH(part, &counter->parts) {
            close(part->fd);
            ring_close(&part->ring);
        }
        fd_cleanup(&counter->anchor_fd);
        vec_free(&counter->parts);
        vec_free(&counter->leaving);
        g_hash_table_unref(counter->threads);
    }
    VEC_FOREACH(counter, &counters->own)
        close(counter->fd);
    vec_free(&counters->families);
    vec_free(&counters->own);
}

void counters_enable(const struct counters *counters, bool enable)
{
    unsigned long request = enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    VEC_FOREACH(counter, &counters->families) {
        VEC_FOREACH(part, &counter->parts)
            ioctl(part->fd, request, 0);
    }
    VEC_FOREACH(counter, &counters->own)
        ioctl(counter->fd, request, 0);
}

static void take_record(void *context, const struct ring *ring G_GNUC_UNUSED, struct record *record)
{
    struct family_counter *counter = context;
    counter->way->take(counter, record);
}

void counters_drain(struct counters *counters, uint8_t *scratch, GByteArray *notes)
{
    VEC_FOREACH(counter, &counters->families) {
        counter->notes = notes;
        VEC_FOREACH(part, &counter->parts) {
            size_t drained = ring_drain(&part->ring, scratch, take_record, counter);
            counter->has_overflowed |= drained > part->ring.size - LARGEST_RECORD;
        }
        if (counter->way->settle)
            counter->way->settle(counter);
    }
}

void counters_finish(struct counters *counters, uint64_t forks, struct count *totals,
                     GByteArray *notes)
{
    VEC_FOREACH(counter, &counters->families) {
        counter->notes = notes;
        counter->way->finish(counter, forks, &totals[counter->event]);
    }
    VEC_FOREACH(counter, &counters->own) {
        counting_read(counter->fd, &counter->count);
        counting_append(notes, counter->spec, counter->count);
    }
}
