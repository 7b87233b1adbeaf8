// SPDX-License-Identifier: GPL-2.0-or-later
// The BPF program that copies the kernel's stack. Its output is a NOTE_KERNEL_STACK payload.
#pragma once

#include "base/error.h"
#include "base/guard.h"

struct kernel_program {
    int fd;         // for PERF_EVENT_IOC_SET_BPF
    int outputs_fd; // a map
    unsigned cpu_count;
};

MUST_CHECK struct error *kernel_program_load(struct kernel_program **result);
void kernel_program_free(struct kernel_program *program);
DEFINE_OWNED(kernel_program)

// Names the PERF_COUNT_SW_BPF_OUTPUT event that takes a CPU's copies.
MUST_CHECK struct error *kernel_program_set_output(const struct kernel_program *program, int cpu,
                                                   int event_fd);
