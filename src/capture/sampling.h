// SPDX-License-Identifier: GPL-3.0-or-later
// The open events that take samples: one descriptor for each event, thread and CPU.
#pragma once

#include "capture/plan.h"
#include "capture/ring.h"
#include "perfdata/counts.h"

struct descriptor {
    int fd;
    int helper_fd;  // of the event that must precede it in its group, or -1
    uint32_t event; // NO_ID for a dummy that only reports processes and mappings
    int32_t tid;    // -1 for a whole CPU
    int cpu;
    bool has_sideband; // it reports processes and mappings
    uint64_t id;
};

// Set the first four, which are borrowed, and zero the rest.
struct sampling {
    const struct capture_options *options;
    const struct event_list *events;
    const struct access *access;
    const ring_list *rings;
    VEC(struct descriptor) descriptors; // those of one thread are together
    size_t first_alive;
};

// Opens every event on every ring's CPU, disabled. The error's errnum is ESRCH for a thread that
// has gone.
MUST_CHECK struct error *sampling_add(struct sampling *sampling, int32_t tid);
// Closes all, after which more may be added.
void sampling_close(struct sampling *sampling);

void sampling_enable(const struct sampling *sampling, bool enable);
// Whether all the threads have ended, and all that they started.
bool sampling_has_ended(struct sampling *sampling);

struct sideband_losses {
    uint64_t count;  // of records that tell of processes and mappings
    bool is_counted; // if not, there may be any number more
};

// So far, in the ring of one CPU.
struct sideband_losses sampling_read_sideband_losses(const struct sampling *sampling, int cpu);
// Fills in one total for each event. A hardware event has run for less time than it was enabled
// only if it had to share its counter.
void sampling_read(const struct sampling *sampling, struct count *totals);
