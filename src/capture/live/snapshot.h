// SPDX-License-Identifier: GPL-3.0-or-later
// Makes up the records that the kernel would have written, had we been recording all along.
#pragma once

#include "capture/attach.h"
#include "capture/kernel/layout.h"

#define KERNEL_FILE_NAME "[kernel.kallsyms]"

struct snapshot {
    GByteArray *records; // all with time 0
    uint64_t event_id;
    bool has_data_maps;
    bool has_hidden_mappings; // those of some process might not be read
};

// The names of the threads, which are sorted by process, and their processes' mappings.
void snapshot_threads(struct snapshot *snapshot, const thread_list *threads);
void snapshot_all_threads(struct snapshot *snapshot);
// Where the kernel and its modules lie.
void snapshot_kernel(struct snapshot *snapshot, const struct kernel_layout *layout);
