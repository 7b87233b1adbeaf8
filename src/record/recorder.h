// SPDX-License-Identifier: GPL-3.0-or-later
// The sink that writes a recording: from the rings for `record`, and from a file for `unwind`.
#pragma once

#include "perfdata/writer.h"
#include "stacks/pipeline.h"

struct recorder_options {
    bool keeps_copies; // in place of chains
    bool compresses;
    struct pipeline_options pipeline;
};

struct recorder_summary {
    uint64_t samples, incomplete, lost, throttles, bytes;
    uint64_t missing_files; // stacks that ended for want of the right binary
    uint64_t detached;
};

struct recorder;

// Writes the header. Borrows all that the arguments point to.
MUST_CHECK struct error *recorder_open(struct source *source, const struct destination *destination,
                                       const struct recorder_options *options,
                                       struct recorder **result);
// Runs until the source ends or a write fails.
MUST_CHECK struct error *recorder_run(struct recorder *recorder, struct recorder_summary *summary);
void recorder_free(struct recorder *recorder);
DEFINE_OWNED(recorder)
