// SPDX-License-Identifier: GPL-3.0-or-later
// The mappings of a running process, as /proc lists them.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct proc_mapping {
    uint64_t start, end, offset, inode;
    uint32_t major, minor;
    bool is_readable, is_writable, is_executable, is_shared;
    char *path; // empty for anonymous memory
};

typedef VEC(struct proc_mapping) proc_maps;

// Appends those of a thread. Returns 0 or an errno. A thread that has ended has none.
int proc_maps_read(int32_t pid, int32_t tid, proc_maps *maps);
void proc_maps_clear(proc_maps *maps);
