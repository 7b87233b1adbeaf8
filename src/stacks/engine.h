// SPDX-License-Identifier: GPL-3.0-or-later
// An engine unwinds the user half of a sample: ours, or a reference to compare it with.
#pragma once

#include "stacks/modules.h"
#include "unwind/walk/reach.h"

struct engine {
    const char *name;
    // A state serves one thread.
    void *(*create)(struct modules *modules);
    void (*destroy)(void *state);
    // As unspool_walk().
    enum unspool_stop (*walk)(void *state, const struct space *space,
                              const struct unspool_sample *sample, struct unspool_trace *trace);
    // As unspool_prefetch(); or NULL.
    void (*prefetch)(void *state, const struct space *space, const struct unspool_sample *sample);
    // As walk_with_reach(); or NULL.
    enum unspool_stop (*walk_with_reach)(void *state, const struct space *space,
                                         const struct unspool_sample *sample,
                                         struct unspool_trace *trace, struct reach *reach);
    bool is_thread_safe; // several states may walk at once
};

extern const struct engine engine_unspool;
extern const struct engine engine_libunwind;
extern const struct engine engine_libdw;

// NULL if there is none of that name.
const struct engine *engine_find(const char *name);
