// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/stack/event_effects.h"

static bool is_software(const struct perf_event_attr *attr, uint64_t first, uint64_t second)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == first || attr->config == second);
}

// A touch saves the thread the fault of a first read.
bool touching_changes(const struct event_spec *spec)
{
    return spec->tracepoint ||
           is_software(&spec->attr, PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
           is_software(&spec->attr, PERF_COUNT_SW_PAGE_FAULTS_MAJ, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

// An interrupt, a signal and a switch wake us, all in the sampled thread's name. Any probe in the
// kernel may lie on that path, except those of system calls.
static bool may_probe_our_waking(const struct event_spec *spec)
{
    if (spec->tracepoint)
        return !g_str_has_prefix(spec->tracepoint, "syscalls/") &&
               !g_str_has_prefix(spec->tracepoint, "raw_syscalls/");
    return spec->attr.type == PERF_TYPE_BREAKPOINT && (int64_t)spec->attr.bp_addr < 0;
}

// A preemption is a switch. On whole CPUs, our own work could also set off the next sample.
bool preempting_changes(const struct event_spec *spec, const struct capture_options *options)
{
    return is_software(&spec->attr, PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS) ||
           is_software(&spec->attr, PERF_COUNT_SW_CGROUP_SWITCHES, PERF_COUNT_SW_CGROUP_SWITCHES) ||
           may_probe_our_waking(spec) ||
           (target_is_cpus(options) &&
            (spec->tracepoint || spec->attr.type == PERF_TYPE_BREAKPOINT));
}
