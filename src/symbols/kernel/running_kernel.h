// SPDX-License-Identifier: GPL-3.0-or-later
// The symbols of the kernel that is running now, for the recorder.
#pragma once

#include "process/kernel_view.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/kernel/running_bpf.h"

struct running_kernel;

// May start to read them in the background.
struct running_kernel *running_kernel_new(void);
void running_kernel_free(struct running_kernel *kernel);

// The strings of both live until the next call.

// Finds any but BPF functions. `module` lay at the address when it was sampled, or is NULL.
bool running_kernel_find(struct running_kernel *kernel, const struct kernel_module *module,
                         uint64_t address, struct kernel_symbol *symbol);
bool running_kernel_name_bpf(struct running_kernel *kernel, const struct bpf_function *function,
                             struct kernel_symbol *symbol);
