// SPDX-License-Identifier: GPL-3.0-or-later
// What /proc says of running processes and of the kernel's modules.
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
// The path of the link to the file that is mapped at exactly this range. Only root may follow it.
char *proc_mapping_link(int32_t pid, uint64_t start, uint64_t end);

// The last number on a line of /proc/PID/status, such as "Tgid"; or `otherwise`.
int64_t proc_status_number(int32_t pid, const char *label, int64_t otherwise);
// In clock ticks since the boot; 0 if there is no such process.
uint64_t proc_start_time(int32_t pid);
// Whether this is one of the words of the process's command line.
bool proc_has_argument(int32_t pid, const char *argument);

struct proc_module {
    char name[64];
    uint64_t start, size;
    bool is_live; // neither loading nor unloading
};

typedef VEC(struct proc_module) proc_modules;

void proc_modules_read(proc_modules *modules);
