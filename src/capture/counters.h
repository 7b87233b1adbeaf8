// SPDX-License-Identifier: GPL-3.0-or-later
// Exact counts for each thread, from counters that take no samples.
//
// The sampled events could report a thread's count as it exits. But the exiting thread would write
// to the rings of other CPUs, which the kernel does not guard against a second writer. So each
// counter has a ring of its own, where the kernel's lock on the counter orders the writers.
#pragma once

#include "capture/attach.h"

struct counter_part {
    int fd;
    struct ring ring; // only for a command
};

// One event in one thread, and for a command in its descendants too, with a part for each CPU.
struct thread_counter {
    uint32_t event;
    struct thread_ids thread;
    VEC(struct counter_part) parts;
    GHashTable *exiting; // by tid, the descendants that only some parts have reported; or NULL
    struct count exited; // the sum over the others
    uint64_t exits;
};

struct counters {
    VEC(struct thread_counter) all;
};

// The locked memory that counters_follow() takes.
size_t counters_locked_bytes(size_t events, size_t cpus);
// For a command: counts it and all that it starts, on the CPUs of `rings`.
MUST_CHECK struct error *counters_follow(struct counters *counters, const struct event_list *events,
                                         const ring_list *rings, int32_t pid);
// For running threads: counts just those.
MUST_CHECK struct error *counters_attach(struct counters *counters, const struct event_list *events,
                                         const thread_list *threads);
void counters_close(struct counters *counters);
void counters_enable(const struct counters *counters, bool enable);

// Appends a note for each thread that has ended since the last call.
void counters_drain(struct counters *counters, uint8_t *scratch, GByteArray *notes);
// Appends notes for the threads that the counters were opened on, and improves the totals.
// `forks` is the number of threads and processes that were started.
void counters_finish(struct counters *counters, uint64_t forks, struct count *totals,
                     GByteArray *notes);
