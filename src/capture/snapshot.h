// SPDX-License-Identifier: GPL-3.0-or-later
// Makes up the records that the kernel would have written, had we been recording all along.
// They have time 0, and the id `event_id`.
#pragma once

#include "capture/attach.h"
#include "capture/kernel_layout.h"

#define KERNEL_FILE_NAME "[kernel.kallsyms]"

// The names of the threads, which are sorted by process, and their processes' mappings.
void snapshot_threads(const thread_list *threads, uint64_t event_id, GByteArray *records);
void snapshot_all_threads(uint64_t event_id, GByteArray *records);
// Where the kernel and its modules lie.
void snapshot_kernel(const struct kernel_layout *layout, uint64_t event_id, GByteArray *records);
