// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/counters.h"

#include <errno.h>
#include <sys/ioctl.h>

// An exit takes 32 or 48 bytes of each ring, and a whole pool of threads may exit at once.
static size_t choose_ring_size(size_t ring_count)
{
    size_t share = (geteuid() == 0 ? 16 << 20 : 768 << 10) / ring_count;
    size_t size = (size_t)1 << (g_bit_storage(CLAMP(share, 16 << 10, 256 << 10)) - 1);
    return MAX(size, (size_t)getpagesize());
}

size_t counters_locked_bytes(size_t events, size_t cpus)
{
    return events * cpus * (choose_ring_size(events * cpus) + getpagesize());
}

static struct error *open_part(struct thread_counter *counter, const struct event_spec *spec,
                               int cpu, size_t ring_size)
{
    struct perf_event_attr attr = access_counting(&spec->attr);
    if (event_can_share(spec))
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.inherit = attr.inherit_stat = attr.enable_on_exec = attr.sample_id_all = ring_size != 0;
    attr.sample_type = PERF_SAMPLE_TIME;
    int tid = counter->thread.tid, fd = access_open(&attr, tid, cpu, -1);
    if (fd < 0 && errno == ESRCH)
        return NULL;
    if (fd < 0)
        return error_wrap(access_explain(&attr, tid, errno),
                          "cannot count %s for each thread (--no-thread-counts goes without)",
                          spec->name);
    vec_push(&counter->parts, (struct counter_part){.fd = fd});
    if (!ring_size)
        return NULL;
    // The ring's owner is not inherited, which also stops the kernel from taking the command's
    // events for a copy of its threads' and swapping the two, counts and all, at a task switch.
    struct ring *ring = &vec_last(&counter->parts).ring;
    TRY(ring_open(tid, cpu, ring_size, ring));
    return ring_attach(ring, fd);
}

// NULL for off-cpu, whose samples tell all there is.
static struct thread_counter *add_counter(struct counters *counters,
                                          const struct event_list *events,
                                          const struct event_spec *spec, struct thread_ids thread)
{
    if (spec->attr.context_switch)
        return NULL;
    vec_push(&counters->all,
             (struct thread_counter){.event = spec - events->specs.items, .thread = thread});
    return &vec_last(&counters->all);
}

struct error *counters_follow(struct counters *counters, const struct event_list *events,
                              const ring_list *rings, int32_t pid)
{
    size_t ring_size = choose_ring_size(events->specs.count * rings->count);
    VEC_FOREACH(spec, &events->specs) {
        struct thread_counter *counter =
            add_counter(counters, events, spec, (struct thread_ids){pid, pid});
        if (!counter)
            continue;
        counter->exiting = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        VEC_FOREACH(ring, rings) {
            if (event_runs_on(spec, ring->cpu))
                TRY(open_part(counter, spec, ring->cpu, ring_size));
        }
    }
    return NULL;
}

struct error *counters_attach(struct counters *counters, const struct event_list *events,
                              const thread_list *threads)
{
    VEC_FOREACH(thread, threads) {
        VEC_FOREACH(spec, &events->specs) {
            struct thread_counter *counter = add_counter(counters, events, spec, *thread);
            if (counter)
                TRY(open_part(counter, spec, -1, 0));
        }
    }
    return NULL;
}

void counters_close(struct counters *counters)
{
    VEC_FOREACH(counter, &counters->all) {
        VEC_FOREACH(part, &counter->parts) {
            close(part->fd);
            ring_close(&part->ring);
        }
        vec_free(&counter->parts);
        g_clear_pointer(&counter->exiting, g_hash_table_unref);
    }
    vec_free(&counters->all);
}

void counters_enable(const struct counters *counters, bool enable)
{
    VEC_FOREACH(counter, &counters->all) {
        VEC_FOREACH(part, &counter->parts)
            ioctl(part->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

// A thread's parts are enabled at once, and run in turn. Only an event that may have to share its
// counter has the times.
static void add_part(struct count *count, struct cursor reading)
{
    count->value += cursor_u64(&reading);
    uint64_t time_enabled = cursor_u64(&reading);
    count->time_enabled = MAX(count->time_enabled, time_enabled);
    count->time_running += cursor_u64(&reading);
}

struct exiting_thread {
    struct count count;
    size_t parts;
};

struct exit_sink {
    struct thread_counter *counter;
    GByteArray *notes;
};

static void take_exit(void *context, const struct ring *ring G_GNUC_UNUSED, struct record *record)
{
    if (record->type != PERF_RECORD_READ)
        return;
    struct exit_sink *sink = context;
    struct thread_counter *counter = sink->counter;
    struct cursor body = record_body(record);
    int32_t pid = cursor_u32(&body), tid = cursor_u32(&body);
    struct exiting_thread *thread = g_hash_table_lookup(counter->exiting, GINT_TO_POINTER(tid));
    if (!thread) {
        thread = g_new0(struct exiting_thread, 1);
        thread->count = (struct count){.event = counter->event, .pid = pid, .tid = tid};
        g_hash_table_insert(counter->exiting, GINT_TO_POINTER(tid), thread);
    }
    add_part(&thread->count, cursor_split(&body, cursor_left(&body) - sizeof(uint64_t)));
    if (++thread->parts < counter->parts.count)
        return;
    count_append(sink->notes, cursor_u64(&body), &thread->count);
    count_add(&counter->exited, &thread->count);
    counter->exits++;
    g_hash_table_remove(counter->exiting, GINT_TO_POINTER(tid));
}

void counters_drain(struct counters *counters, uint8_t *scratch, GByteArray *notes)
{
    VEC_FOREACH(counter, &counters->all) {
        if (!counter->exiting)
            return;
        VEC_FOREACH(part, &counter->parts)
            ring_drain(&part->ring, scratch, take_exit, &(struct exit_sink){counter, notes});
    }
}

static struct count read_counter(const struct thread_counter *counter)
{
    struct count count = {
        .event = counter->event, .pid = counter->thread.pid, .tid = counter->thread.tid};
    VEC_FOREACH(part, &counter->parts) {
        uint64_t words[3];
        ssize_t size = read(part->fd, words, sizeof words);
        add_part(&count, cursor_over(words, MAX(size, 0)));
    }
    return count;
}

void counters_finish(struct counters *counters, uint64_t forks, struct count *totals,
                     GByteArray *notes)
{
    uint64_t now = capture_clock_now();
    VEC_FOREACH(counter, &counters->all) {
        struct count count = read_counter(counter);
        if (counter->exiting) {
            count.lost = totals[count.event].lost;
            totals[count.event] = count;
            // The kernel adds descendants to the command's own count, and tells their share only
            // as they end.
            if (counter->exits < forks)
                continue;
            count.lost = 0;
            count.value -= counter->exited.value;
            count.time_enabled -= MIN(count.time_enabled, counter->exited.time_enabled);
            count.time_running -= counter->exited.time_running;
        }
        if (counter->parts.count)
            count_append(notes, now, &count);
    }
}
