// SPDX-License-Identifier: GPL-3.0-or-later
// The part of a source that reads the running target. Some of that takes the process model, so the
// pipeline shows it each record in time order. All that it learns goes into the records, and the
// later stages treat those like a file's.
#pragma once

#include "perfdata/sample.h"
#include "process/machine.h"

// Asks a process for its mappings, where the kernel's records may not have told all.
struct mapping_oracle {
    // Takes each sample before `extend` does, and may append records. Those that have the sample's
    // time hold for it already, and the others are later.
    void (*ask)(struct mapping_oracle *oracle, const struct task *task, const struct record *record,
                GByteArray *records);
};

struct live_target {
    struct binaries *binaries; // with the files that were caught before they vanished
    // Takes every record that tells of a thread, but for samples.
    void (*observe)(struct live_target *target, const struct task *task,
                    const struct record *record);
    // May replace the sample's record, and its block, by a longer one. Returns whether it did.
    bool (*extend)(struct live_target *target, const struct task *task, const struct sample *sample,
                   struct record *record);
    bool is_idle; // no sample needs extending yet
};
