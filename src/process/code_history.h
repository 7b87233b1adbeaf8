// SPDX-License-Identifier: GPL-3.0-or-later
// The generated code that each process had, as a recording's notes tell it.
#pragma once

#include "perfdata/code_note.h"
#include "process/machine.h"
#include "unwind/unspool.h"

// Code is read some time after its samples, so what lay there before may be what they ran.
struct code_version {
    struct unspool_code code, rival;
    uint64_t doubtful_until;  // samples before this time may have run code that was never seen
    uint64_t contested_until; // the rival counts for samples before this time
};

// What a note makes of the version before it, which is zeroed if there was none. The result points
// at the bytes of both.
struct code_version code_version_after(const struct code_version *old,
                                       const struct code_note *note);

struct code_history;

struct code_history *code_history_new(void);
void code_history_free(struct code_history *history);

// Takes every record that is not a sample, with the task that machine_apply() gave for it.
void code_history_apply(struct code_history *history, const struct record *record,
                        const struct task *task);
// The `contents` of its mappings are each a struct code_version. It lives as long as the history.
const struct space *code_history_now(const struct code_history *history, int32_t pid);
