// SPDX-License-Identifier: GPL-3.0-or-later
// What this kernel can do and lets this user do, and why it refuses an event.
#pragma once

#include "base/clock.h"
#include "events/event_spec.h"

// The clock of every time in a recording. JIT runtimes stamp their code with it too.
#define CAPTURE_CLOCK CLOCK_MONOTONIC

static inline uint64_t capture_clock_now(void)
{
    return clock_now(CAPTURE_CLOCK);
}

struct access {
    bool sees_kernel;
    bool has_build_ids;       // in MMAP2; Linux 5.12
    bool has_weight_struct;   // Linux 5.12
    bool counts_lost;         // PERF_FORMAT_LOST; Linux 6.0
    bool inherits_group_read; // Linux 6.12
    bool names_generic_pmu;   // a generic event can be bound to a kind of core; on Arm, Linux 6.6
};

// Fails if no event at all can be opened.
MUST_CHECK struct error *access_probe(struct access *access);

// A disabled event that counts what `event` counts, and takes no samples.
struct perf_event_attr access_counting(const struct perf_event_attr *event);
void access_set_clock(struct perf_event_attr *attr);
// perf_event_open(), with that clock. Returns -1 and sets errno on failure.
int access_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd);
// Opens an event on this process and closes it. Returns 0 or an errno.
int access_try(const struct perf_event_attr *attr);
// An event that counts nothing, and that every user may open.
struct perf_event_attr access_dummy(void);

// The cause and the remedy, for an event that did not open on `pid`, which is -1 for a whole CPU.
MUST_CHECK struct error *access_explain(const struct perf_event_attr *attr, int pid, int errnum);
// What it takes to see into the kernel, in words.
char *access_kernel_remedy(void);
