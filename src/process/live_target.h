// SPDX-License-Identifier: GPL-3.0-or-later
// The part of a source that reads the running target. Some of that takes the process model, so the
// pipeline shows it each record in time order. All that it learns goes into the records, and the
// later stages treat those like a file's.
#pragma once

#include "perfdata/sample.h"
#include "process/code_history.h"
#include "unwind/walk/reach.h"

// Asks a process for its mappings, where the kernel's records may not have told all.
struct mapping_oracle {
    // Takes each sample before it is unwound, and may append records. Those that have the sample's
    // time hold for it already, and the others are later.
    void (*ask)(struct mapping_oracle *oracle, const struct task *task, const struct record *record,
                GByteArray *records);
};

// Reads stacks beyond the kernel's copy, once walks have shown that this is needed.
struct stack_source {
    // Takes each sample before it is unwound. Returns a reference to the block with its notes, or
    // NULL if it has none.
    struct block *(*take)(struct stack_source *source, const struct record *sample,
                          struct cursor *notes);
    // Takes the end of each walk. `sp` is the sample's.
    void (*learn)(struct stack_source *source, const struct sample *sample, uint64_t sp,
                  enum unspool_stop stop, const struct reach *reach);
};

struct live_target {
    struct binaries *binaries; // with the files that were caught before they vanished
    // For jitdump files. Takes every record that tells of a thread, but for samples.
    void (*observe)(struct live_target *target, const struct task *task,
                    const struct record *record);
    // Gives a walk the generated code at an address, for a sample of that time. What it points to
    // lasts until a later sample asks. With a recording, walks ask from several threads.
    bool (*find_code)(struct live_target *target, const struct task *task, uint64_t time,
                      uint64_t address, struct code_version *version);
    // For jitdump files. The same for the CFI of the function at that address.
    bool (*find_cfi)(struct live_target *target, const struct task *task, uint64_t time,
                     uint64_t address, struct unspool_code_cfi *cfi);
    // If a sink sets this, it gets a note of each piece of code that is new, with the sample's
    // time.
    GByteArray *code_notes;
};
