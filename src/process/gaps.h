// SPDX-License-Identifier: GPL-3.0-or-later
// The spans of time in which records of any process may be missing.
#pragma once

#include "perfdata/record.h"

struct gaps {
    uint64_t edges;      // counts each start and each end of a gap
    uint64_t end;        // 0 outside a gap; UINT64_MAX if a note will end it
    uint64_t open_count; // by notes; those of several rings may overlap
    bool is_told;        // by notes, so that LOST records count only samples
};

// Takes every record that is not a sample.
void gaps_apply(struct gaps *gaps, const struct record *record);
// Records may be missing from now until this time.
void gaps_expect(struct gaps *gaps, uint64_t end);
