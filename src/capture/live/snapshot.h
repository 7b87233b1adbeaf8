// SPDX-License-Identifier: GPL-3.0-or-later
// Makes up the records that the kernel would have written, had we been recording all along.
#pragma once

#include "base/procfs.h"
#include "capture/attach.h"
#include "capture/kernel/layout.h"

struct snapshot {
    GByteArray *records;
    uint64_t time; // of those records; 0 at the start
    uint64_t event_id;
    bool has_data_maps;       // those of files
    bool has_all_maps;        // the heap, stacks and other anonymous data too
    bool has_hidden_mappings; // those of some process might not be read
};

// The names of the threads, which are sorted by process, and their processes' mappings. False if
// there were no mappings to be had.
bool snapshot_threads(struct snapshot *snapshot, const thread_list *threads);
void snapshot_all_threads(struct snapshot *snapshot);
void snapshot_mapping(struct snapshot *snapshot, const struct proc_mapping *map, int32_t pid);
// Where the kernel and its modules lie.
void snapshot_kernel(struct snapshot *snapshot, const struct kernel_layout *layout);
void snapshot_module(struct snapshot *snapshot, const struct kernel_image *module);
void snapshot_module_removal(struct snapshot *snapshot, const struct kernel_image *module);
