// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel writes no record when realloc() grows or moves a large block with mremap(). So a data
// address may lie where no mapping is known, or where one is known that has gone.
#pragma once

#include "capture/live/snapshot.h"
#include "process/data_space.h"

// `listed` lay at the sample's address when the process was asked, at `asked_at`. Adds the record
// that the data space lacks, if any. Returns whether that holds only from the time of asking.
bool moved_data_follow(const struct snapshot *snapshot, const struct space *data, int32_t pid,
                       uint64_t address, const struct proc_mapping *listed, uint64_t asked_at);
