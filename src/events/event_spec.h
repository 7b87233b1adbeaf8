// SPDX-License-Identifier: GPL-3.0-or-later
// The events that the user has named, as the kernel will be asked for them.
#pragma once

#include "base/sysfs.h"

#include <linux/perf_event.h>

// A hybrid CPU has a PMU for each kind of core, and so needs one spec for each kind. Those are the
// parts of one event, and follow each other in the list. On any CPU, at most one of them runs.
struct event_spec {
    char *name;
    char *written;               // the whole event, as the user named it; NULL for a tracepoint
    char *stands_for;            // what "mem" was taken to mean; otherwise NULL
    char *tracepoint;            // its folder under tracefs's events, or NULL
    char *pmu;                   // its name in sysfs, if the event is bound to one
    struct perf_event_attr attr; // what to count and where; a period only if the name gave one
    number_list cpus;            // those that have its PMU; empty for all
    uint32_t whole, group;       // the same in all parts of an event, and in all events of a group
    bool is_member;              // of the group that an earlier event leads
    bool reads_group;            // :S
    bool names_privilege;        // :u, :k or :h
    bool wants_most_precise;     // :P
    struct error *refusal;       // why this part cannot be had; or NULL

    // The plan of a capture sets these.
    uint64_t helper; // the config of an event that must lead it in a group, or 0
    bool has_twin;   // a second event counts it in each thread
};

struct event_list {
    VEC(struct event_spec) specs;
    bool leaves_generic_whole; // the kernel cannot be told a generic event's PMU
};

void event_list_remove(struct event_list *list, size_t index);
void event_list_truncate(struct event_list *list, size_t count);
void event_list_clear(struct event_list *list);
#define OWNED_EVENT_LIST CLEANUP(event_list_clear) struct event_list

// For messages.
static inline const char *event_whole_name(const struct event_spec *spec)
{
    return spec->cpus.count ? spec->written : spec->name;
}

static inline bool event_runs_on(const struct event_spec *spec, int cpu)
{
    return !spec->cpus.count || numbers_contain(&spec->cpus, cpu);
}

// The index after the last part of the event whose first part is at `start`.
size_t event_list_next_whole(const struct event_list *list, size_t start);

// Whether the event happens in the kernel alone, so that it counts 0 in user space.
bool event_needs_kernel(const struct perf_event_attr *attr);
// Whether it takes one of the CPU's counters, or those of another device.
bool event_needs_pmu(const struct perf_event_attr *attr);
// Whether AMD's instruction-based sampling takes it, which leaves the CPU's counters free.
bool event_is_ibs(const struct event_spec *spec);
// Whether its samples name an instruction from before the interrupt that takes them.
bool event_is_precise(const struct event_spec *spec);
// Whether the kernel can tell which data a sample was about.
bool event_has_data_address(const struct event_spec *spec);
// Whether a thread's time without a counter means that it had to share one. On a hybrid CPU it
// mostly means that the thread was on another kind of core.
bool event_can_share(const struct event_spec *spec);
