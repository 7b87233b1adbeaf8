// SPDX-License-Identifier: GPL-3.0-or-later
// A progress bar on the terminal, for reads that take long.
#pragma once

#include "perfdata/reader.h"

// A source that passes on a reader's records.
struct progress {
    struct source source;
    struct reader *reader;
    unsigned records;
    int64_t next_draw;
    bool is_drawn;
};

// Returns the source to read, which `progress` must outlive.
struct source *progress_watch(struct progress *progress, struct reader *reader);
