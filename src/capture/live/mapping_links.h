// SPDX-License-Identifier: GPL-3.0-or-later
// Checks single mappings by their links in /proc/PID/map_files. For a process with many mappings,
// that is much cheaper than to read their list.
#pragma once

#include "process/machine.h"

// Those of one process. Zero is none.
struct checked_links {
    uint64_t since;        // they were all read after this time
    struct idmap in_place; // by start and binary
};

// Whether each file that the sample's chain can pass through is still where the task has it.
bool links_confirm(struct checked_links *links, const struct task *task,
                   const struct record *record);
