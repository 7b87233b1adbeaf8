// SPDX-License-Identifier: GPL-3.0-or-later
// The code of the running kernel, with its modules and BPF programs, from /proc/kcore.
#pragma once

#include "unwind/arch/code.h"

// Serves one thread.
struct kernel_core;

// NULL if the file cannot be read, as by anyone but root.
struct kernel_core *kernel_core_open(void);
void kernel_core_free(struct kernel_core *core);

struct code_reader *kernel_core_reader(struct kernel_core *core);
// Call it when code may have been replaced.
void kernel_core_forget(struct kernel_core *core);
