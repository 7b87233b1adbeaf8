// SPDX-License-Identifier: GPL-3.0-or-later
// What lost records can hide. A library may have been unloaded, and other code put in its place.
// Or the process may have run another program.
#pragma once

#include "perfdata/sample.h"
#include "process/gaps.h"
#include "process/space.h"

// What lost records may have hidden from a task.
enum hidden {
    HIDDEN_MAPPINGS = 1, // there may be code where its space has none
    HIDDEN_EXEC = 2,     // it may be running another program
    HIDDEN_OVERLAP = 4,  // whose code may lie at the same addresses
    // These come from a loss whose time is not known. It puts all of a recording in doubt and
    // hardly ever hides anything, so the frames are kept, and only marked.
    UNDATED_OVERLAP = 8,
    UNDATED_UNLOAD = 16, // some of its libraries may have gone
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

struct exec_doubt {
    unsigned hidden;                  // enum hidden
    const struct space *random_space; // or NULL; a witness of it lifts the doubt from this sample
};

// What a lost exec may hide from this sample. `is_survivor` says that its thread is one that an
// exec would have ended.
struct exec_doubt doubt_weigh_exec(struct doubt *doubt, const struct gaps *gaps,
                                   const struct record *record, bool is_survivor);

// What a loss whose time is not known has done to the knowledge of one process.
struct undated_doubt {
    const struct space *space; // for which the rest holds
    struct doubt doubt;
};

// Like the two functions above, but the space stays as it is.
struct exec_doubt undated_doubt_weigh(struct undated_doubt *undated, struct space_pool *pool,
                                      const struct space *space, const struct record *record);
// Whether it would mark the stacks of an ordinary run that reach their root.
bool undated_doubt_is_grave(const struct undated_doubt *undated);

// An address that was drawn at random for a space is a witness that there has been no exec since.
// Any thread may ask about a `random_space`, since its files have been opened.
bool space_is_witnessed_at(const struct space *space, uint64_t address);
bool space_is_witnessed_by(const struct space *space, const struct sample *sample);
