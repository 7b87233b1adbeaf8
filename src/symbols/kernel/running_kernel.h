// SPDX-License-Identifier: GPL-3.0-or-later
// The symbols of the kernel that is running now, for the recorder.
#pragma once

#include "symbols/kernel/kallsyms.h"
#include "process/kernel_view.h"

struct running_kernel;

// May start to read them in the background.
struct running_kernel *running_kernel_new(void);
void running_kernel_free(struct running_kernel *kernel);

// Gives no name that may be of other code than `view` had there at `time`, by CLOCK_MONOTONIC.
// The strings live until the next call.
bool running_kernel_find(struct running_kernel *kernel, const struct kernel_view *view,
                         uint64_t address, uint64_t time, struct kernel_symbol *symbol);
