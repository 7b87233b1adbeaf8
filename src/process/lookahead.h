// SPDX-License-Identifier: GPL-3.0-or-later
// What the later records of a file by perf say about its earlier ones. That takes a pass of its own
// over the file, which is made only once there is a reason.
#pragma once

#include "binaries/binaries.h"
#include "perfdata/record.h"

struct lookahead;

// Borrows the source.
struct lookahead *lookahead_new(const struct source *source);
void lookahead_free(struct lookahead *lookahead);

// These are safe from any thread.

// A ring tells of a loss with its next record, and may never get one. Gives the earliest time at
// which such a loss can have begun, or UINT64_MAX if there was none. The file must end with
// perf's count of its losses.
uint64_t lookahead_untold_loss(struct lookahead *lookahead);
// Whether another file appeared at this one's path after it was last mapped.
bool lookahead_has_successor(struct lookahead *lookahead, const struct file_identity *file);
