// SPDX-License-Identifier: GPL-3.0-or-later
// What lost records can hide. A library may have been unloaded, and other code put in its place.
// Or the process may have run another program.
#pragma once

#include "process/gaps.h"
#include "process/space.h"

// What lost records may have hidden from a task.
enum hidden {
    HIDDEN_MAPPINGS = 1,  // there may be code where its space has none
    HIDDEN_EXEC = 2,      // it may be running another program
    HIDDEN_OVERLAP = 4,   // whose code may lie at the same addresses
    HIDDEN_LOOKALIKE = 8, // and it shows none of the random addresses that it should have shown
};

// What the gaps have done to the knowledge of one process.
struct doubt {
    uint64_t edges;              // of the gaps, how many have been taken into account
    const struct space *lasting; // the last space in which nothing could be unloaded
    bool lacks_mappings;
    // Until a sample shows that no exec was lost: the space, and the count, from before the loss.
    const struct space *earlier_space;
    uint64_t earlier_edges;
    bool is_predictable, is_randomised;
};

// Takes out of the space what could have been unloaded. This opens the process's files, so it
// should wait until the process is heard of again.
void doubt_update(struct doubt *doubt, const struct gaps *gaps, struct space_pool *pool,
                  const struct space **space);
// What a lost exec may hide from this sample, as enum hidden. `is_survivor` says that its thread is
// one that an exec would have ended.
unsigned doubt_weigh_exec(struct doubt *doubt, const struct gaps *gaps, const struct record *record,
                          bool is_survivor);
