// SPDX-License-Identifier: GPL-3.0-or-later
// While a recording is written, keeps what naming its samples will need: files go to the cache,
// and the rest into notes. It never fails: what it cannot keep costs a warning.
#pragma once

#include "process/machine.h"

struct keeper;

// Borrows both arguments. Call it once the recording has its events. It starts threads, which
// block all signals.
struct keeper *keeper_new(const struct recording *recording, struct binaries *binaries);
// Waits for the copies that are under way.
void keeper_free(struct keeper *keeper);
DEFINE_OWNED(keeper)

// Takes every record that is not a sample, in order.
void keeper_observe(struct keeper *keeper, const struct record *record);
// Takes a sample's chain, of which the first `kernel_count` addresses are the kernel's, and appends
// to `notes` the records that must be written before the sample. There are seldom any.
void keeper_sample(struct keeper *keeper, const struct task *task, const uint64_t *addresses,
                   size_t count, size_t kernel_count, GByteArray *notes);
// Call it whenever the recording is flushed: it brings the copies of JIT maps up to date.
void keeper_flush(struct keeper *keeper);
