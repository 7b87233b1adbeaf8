// SPDX-License-Identifier: GPL-3.0-or-later
// Counts that the kernel reports as each thread exits, once for each CPU.
//
// The sampled events could do this too. But the exiting thread would write to the rings of other
// CPUs, which the kernel does not guard against a second writer. A part's ring has only such
// writers, and the kernel's lock on the part orders them.
#include "capture/count/counting.h"

#include <sched.h>
#include <sys/wait.h>

bool counting_at_exit_works(void)
{
    struct perf_event_attr attr = access_dummy();
    attr.inherit = attr.inherit_stat = true;
    int cpu = sched_getcpu();
    CLEANUP(ring_close) struct ring ring = {0};
    struct error *error = ring_open(cpu, getpagesize(), false, &ring);
    OWNED_FD fd = access_open(&attr, 0, cpu, -1);
    error = error ?: ring_attach(&ring, fd);
    if (error) {
        error_free(error);
        return false;
    }
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    if (child > 0)
        waitpid(child, NULL, 0);
    return ring.control->data_head != 0;
}

static void prepare(struct perf_event_attr *attr)
{
    attr->inherit_stat = true;
}

static void take(struct family_counter *counter, const struct record *record)
{
    if (record->type != PERF_RECORD_READ)
        return;
    struct cursor body = record_body(record);
    int32_t pid = cursor_u32(&body), tid = cursor_u32(&body);
    struct counted_thread *thread = counting_find_thread(counter, pid, tid);
    counting_add_reading(&thread->count, body);
    if (tid == counter->pid)
        counter->pid = 0;
    if (++thread->parts == counter->parts.count)
        counting_note_thread(counter, thread);
}

// If the main thread alone is still running, what is left of the total is its own.
static void finish(struct family_counter *counter, uint64_t forks, struct count *total)
{
    struct count sum = counting_read_parts(counter);
    counting_improve_total(counter, &sum, total);
    if (!counter->pid || counter->exits != forks)
        return;
    const struct count *exited = &counter->exited;
    struct counted_thread *main = counting_find_thread(counter, counter->pid, counter->pid);
    main->count.value = sum.value - exited->value;
    main->count.time_enabled = sum.time_enabled - MIN(sum.time_enabled, exited->time_enabled);
    main->count.time_running = sum.time_running - exited->time_running;
    counting_note_thread(counter, main);
}

const struct counting counting_at_exit = {.prepare = prepare, .take = take, .finish = finish};
