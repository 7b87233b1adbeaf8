// SPDX-License-Identifier: GPL-3.0-or-later
// Reads the memory of a running process, without stopping it.
#pragma once

#include "process/machine.h"

struct probe {
    const struct task *task;
    bool *is_refused; // for its process; the kernel may log each refusal, so one is enough
};

// Returns how many bytes could be read.
size_t probe_read(const struct probe *probe, uint64_t address, void *bytes, size_t size);
