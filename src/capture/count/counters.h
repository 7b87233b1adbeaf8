// SPDX-License-Identifier: GPL-3.0-or-later
// Counts for each thread, from events of their own beside the sampled ones.
#pragma once

#include "capture/attach.h"
#include "capture/count/counting.h"

// One event in one thread that was running already.
struct own_counter {
    int fd;
    const struct event_spec *spec;
    struct count count;
};

// Zero is empty.
struct counters {
    VEC(struct family_counter) families;
    VEC(struct own_counter) own;
};

// What their rings have taken.
size_t counters_locked_bytes(const struct counters *counters);
// For a command: counts `pid` and all that it starts, on these CPUs. It forks.
MUST_CHECK struct error *counters_follow(struct counters *counters, const struct event_list *events,
                                         const number_list *cpus, int32_t pid);
// Names the process that is about to exec: that one, or its copy.
void counters_greet(struct counters *counters, int32_t pid);
// For running threads: counts just those.
MUST_CHECK struct error *counters_attach(struct counters *counters, const struct event_list *events,
                                         const thread_list *threads);
void counters_close(struct counters *counters);
void counters_enable(const struct counters *counters, bool enable);

// Appends a note for each thread that has ended since the last call.
void counters_drain(struct counters *counters, uint8_t *scratch, GByteArray *notes);
// Appends the remaining notes, and improves the totals. `forks` is the number of threads and
// processes that were started.
void counters_finish(struct counters *counters, uint64_t forks, struct count *totals,
                     GByteArray *notes);
