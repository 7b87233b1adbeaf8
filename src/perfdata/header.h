// SPDX-License-Identifier: GPL-3.0-or-later
// The parts of a perf.data file that surround its records.
#pragma once

#include "perfdata/input.h"

struct header {
    uint64_t data_end;    // UINT64_MAX if the records run to the end of the input
    bool was_killed;      // the recorder never wrote the size of the data
    uint64_t features[4]; // a bit for each section that follows the data
};

// Leaves the input at the first record.
MUST_CHECK struct error *header_read(struct input *input, struct recording *recording,
                                     struct header *header);
// header_read() does this for a file. In a pipe, it has to wait until the data has passed.
MUST_CHECK struct error *header_read_features(struct input *input, struct recording *recording,
                                              const struct header *header);
