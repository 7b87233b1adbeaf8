// SPDX-License-Identifier: GPL-3.0-or-later
// The events that the user has named, as the kernel will be asked for them.
#pragma once

#include "base/sysfs.h"

#include <linux/perf_event.h>

struct event_spec {
    char *name;
    char *tracepoint;            // its folder under tracefs's events, or NULL
    char *pmu;                   // its name in sysfs, if the event is bound to one
    struct perf_event_attr attr; // what to count and where; a period only if the name gave one
    number_list cpus;            // those that have its PMU; empty for all
    bool is_member;              // of the group that an earlier event leads
    bool reads_group;            // :S
    bool names_privilege;        // :u, :k or :h
    bool wants_most_precise;     // :P
    bool fits_any_core;          // a hybrid CPU needs one such event for each kind of core
};

struct event_list {
    VEC(struct event_spec) specs;
};

void event_list_truncate(struct event_list *list, size_t count);
void event_list_clear(struct event_list *list);
#define OWNED_EVENT_LIST CLEANUP(event_list_clear) struct event_list

static inline bool event_runs_on(const struct event_spec *spec, int cpu)
{
    return !spec->cpus.count || numbers_contain(&spec->cpus, cpu);
}

// Whether the event happens in the kernel alone, so that it counts 0 in user space.
bool event_needs_kernel(const struct perf_event_attr *attr);
// Whether it takes one of the CPU's counters, or those of another device.
bool event_needs_pmu(const struct perf_event_attr *attr);
// Whether it is one of AMD's instruction-based sampling, which takes none of the CPU's counters.
bool event_is_ibs(const struct event_spec *spec);
// Whether its samples name an instruction from before the interrupt that takes them.
bool event_is_precise(const struct event_spec *spec);
// Whether the kernel can tell which data a sample was about.
bool event_has_data_address(const struct event_spec *spec);
// Whether time without a counter means that it had to share one. On a hybrid CPU it mostly means
// that the thread was on another kind of core.
bool event_can_share(const struct event_spec *spec);
