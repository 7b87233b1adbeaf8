// SPDX-License-Identifier: GPL-3.0-or-later
// Counts from a counter that is opened on each thread just after its start.
#include "capture/count/counting.h"
#include "perfdata/sideband.h"

#include <inttypes.h>
#include <stdio.h>

static struct counted_thread *open_counter(struct family_counter *counter, int32_t pid, int32_t tid,
                                           bool awaits_exec)
{
    struct perf_event_attr attr = access_counting(&counter->spec->attr);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.disabled = attr.enable_on_exec = awaits_exec;
    int fd = access_open(&attr, tid, -1, -1);
    if (fd < 0)
        return NULL; // it has ended already, and so has no count
    struct counted_thread *thread = counting_find_thread(counter, pid, tid);
    fd_cleanup(&thread->fd);
    thread->fd = fd;
    return thread;
}

static void prepare(struct perf_event_attr *attr)
{
    *attr = access_dummy();
    attr->task = true;
}

static void greet(struct family_counter *counter)
{
    open_counter(counter, counter->pid, counter->pid, true);
}

// The scheduler adds up a thread's time only at ticks and switches.
static uint64_t time_on_cpu(const struct fork_record *fork)
{
    uint64_t age = capture_clock_now() - fork->time, running, waiting, turns;
    g_autofree char *text = sysfs_read("/proc/%d/task/%d/schedstat", fork->pid, fork->tid);
    if (!text || sscanf(text, "%" SCNu64 " %" SCNu64 " %" SCNu64, &running, &waiting, &turns) != 3)
        return age;
    return running || !turns ? running : age - MIN(age, waiting);
}

static void note_thread(struct family_counter *counter, struct counted_thread *thread)
{
    struct count *count = &thread->count;
    uint64_t missed = count->time_enabled;
    count->time_enabled = 0;
    counting_read(thread->fd, count);
    if (!event_can_share(counter->spec))
        count->time_running = count->time_enabled;
    count->time_enabled += missed;
    counting_note_thread(counter, thread);
}

static void take(struct family_counter *counter, const struct record *record)
{
    struct fork_record task;
    struct counted_thread *thread;
    if (record->type == PERF_RECORD_FORK && fork_record_parse(record, &task)) {
        if ((thread = open_counter(counter, task.pid, task.tid, false)))
            thread->count.time_enabled = time_on_cpu(&task);
    } else if (record->type == PERF_RECORD_EXIT && fork_record_parse(record, &task)) {
        if ((thread = counting_known_thread(counter, task.tid)))
            note_thread(counter, thread);
    }
}

static void finish(struct family_counter *counter, uint64_t forks G_GNUC_UNUSED,
                   struct count *total G_GNUC_UNUSED)
{
    g_autoptr(GList) threads = g_hash_table_get_values(counter->threads);
    for (GList *item = threads; item; item = item->next)
        note_thread(counter, item->data);
}

const struct counting counting_late = {
    .is_urgent = true, .prepare = prepare, .greet = greet, .take = take, .finish = finish};
