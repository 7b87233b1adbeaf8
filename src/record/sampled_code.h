// SPDX-License-Identifier: GPL-3.0-or-later
// While a recording is written, keeps what naming its samples will need: files go to the cache,
// and the rest into notes. It never fails: what it cannot keep costs a warning.
#pragma once

#include "stacks/pipeline.h"

struct sampled_code;

// Borrows both arguments. Call it once the recording has its events. It starts threads, which
// block all signals.
struct sampled_code *sampled_code_new(const struct recording *recording, struct binaries *binaries);
// Waits for the copies that are under way.
void sampled_code_free(struct sampled_code *code);

// Takes every record that is not a sample, in order.
void sampled_code_observe(struct sampled_code *code, const struct record *record,
                          const struct task *task);
// Appends to `notes` the records that must be written before the sample. There are seldom any.
void sampled_code_keep(struct sampled_code *code, const struct unwound *unwound, GByteArray *notes);
// Call it whenever the recording is flushed: it brings the copies of JIT maps up to date.
void sampled_code_flush(struct sampled_code *code);
