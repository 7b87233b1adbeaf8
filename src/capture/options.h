// SPDX-License-Identifier: GPL-3.0-or-later
// What to record. Zero is the default throughout.
#pragma once

#include "base/sysfs.h"

struct capture_options {
    VEC(const char *) events; // each as -e takes it
    bool off_cpu;
    bool wants_data; // addresses, and latencies and cache levels where an event has them
    uint64_t frequency, period;

    // The command is the target unless there is another; then it only sets the duration.
    char **command; // or NULL
    number_list pids, tids;
    number_list cpus; // without pids or tids, all that runs on them
    bool all_cpus;
    uint64_t duration; // in nanoseconds

    size_t ring_size;       // for each CPU
    bool no_thread_counts;  // which take a second event beside each
    bool no_stack_reads;    // beyond the kernel's copy
    bool keep_stdout_clear; // the command writes to standard error instead
    bool wants_data_maps;   // perf finds unwind tables only through them
    bool copy_kernel_stack;
    bool is_quiet;       // warnings and errors only
    const char *vmlinux; // or NULL
};

static inline bool target_is_running(const struct capture_options *options)
{
    return options->pids.count || options->tids.count;
}

static inline bool target_is_cpus(const struct capture_options *options)
{
    return !target_is_running(options) && (options->all_cpus || options->cpus.count);
}

static inline bool target_is_command(const struct capture_options *options)
{
    return !target_is_running(options) && !target_is_cpus(options);
}

static inline bool target_has_thread_counts(const struct capture_options *options)
{
    return !options->no_thread_counts && !options->cpus.count && !target_is_cpus(options);
}

static inline void capture_options_clear(struct capture_options *options)
{
    vec_free(&options->events);
    vec_free(&options->pids);
    vec_free(&options->tids);
    vec_free(&options->cpus);
}
