// SPDX-License-Identifier: LGPL-3.0-or-later
// How far a program can have run between a precise event and its sample. A distance is the fewest
// instructions that lead from one place to another. Where the code does not tell, it errs on the
// low side, so that no way is ruled out that the program may have taken.
#pragma once

#include "unwind/calls/exits.h"

enum {
    // A longer skid is considered only if none this short explains a sample. With a higher limit,
    // fewer callers are false after a long skid, and more chains are given up.
    USUAL_SKID = 10,
    SKID_HORIZON = 32,
    SKID_FAR = SKID_HORIZON + 1, // stands for any distance beyond
    SKID_MAX_POINTS = 256,
};

static inline unsigned skid_nearer(unsigned left, unsigned right)
{
    return left < right ? left : right;
}

// What has been read so far. A zeroed one is empty.
struct skid_runs {
    struct memo memo;
    bool is_long; // if not, distances beyond USUAL_SKID may count as SKID_FAR, which is faster
};

// A link-time address in a file.
struct file_pc {
    struct unspool_module *module;
    struct pc pc;
};

// An instruction that is about to run, or the return address of a call that has just been made.
struct skid_point {
    int32_t offset; // from the origin
    int32_t callee; // likewise, if the call is direct
    uint8_t distance;
    bool is_call, has_callee;
};

// What one activation can come to from an origin. A tail call counts as the same activation.
struct skid_run {
    uint16_t count;
    bool is_partial;   // there are more points than these
    uint8_t to_return; // the return included
    uint8_t to_indirect_jump;
    struct skid_point points[SKID_MAX_POINTS];
};

void skid_run_from(struct skid_runs *runs, struct unspool_module *module, uint64_t origin,
                   struct skid_run *run);

// From an instruction to `to` in the same activation.
unsigned skid_distance(struct skid_runs *runs, struct unspool_module *module, uint64_t from,
                       struct file_pc to);
unsigned skid_distance_to_return(struct skid_runs *runs, struct unspool_module *module,
                                 uint64_t from);
// The same as skid_distance() for a call whose destination is not known.
unsigned skid_distance_from_entry(struct skid_runs *runs, struct file_pc to);

// The code in which an activation of a routine may go on: itself, its cold parts, and the functions
// that it reaches by tail calls.
struct skid_parts {
    uint64_t count;
    struct routine items[MAX_EXITS];
};

// With `wants_tail_callers`, it adds the functions that jump to the routine.
void skid_find_parts(struct skid_runs *runs, struct memo *exits_memo, struct unspool_module *module,
                     struct routine routine, bool wants_tail_callers, struct skid_parts *parts);

// Finds the calls in `routine` from whose return the activation can come to `to`, or to its own
// return if that is NULL. The origin is the routine's start, and the distances are to `to`.
void skid_find_calls_before(struct skid_runs *runs, struct unspool_module *module,
                            struct routine routine, const struct file_pc *to,
                            struct skid_run *calls);
