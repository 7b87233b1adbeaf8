// SPDX-License-Identifier: GPL-3.0-or-later
// The weights of functions across runs, matched by name, and whether they really differ.
#pragma once

#include "profile/profile.h"

struct cost {
    uint64_t weight, samples;
};

struct run {
    const char *label;
    const struct profile *profile;
    uint32_t event;
};

enum change {
    CHANGE_NOISE,
    CHANGE_GREW,
    CHANGE_SHRANK,
};

struct compared_function {
    const char *name;
    struct cost *costs; // by run
    bool is_kernel;
    enum change change; // from the first run to the last
};

struct comparison {
    const struct run *runs;
    size_t run_count;
    // Real changes first, then by the size of the change.
    VEC(struct compared_function) functions;
    double tolerance; // the fraction by which a function's weight may wander between runs
    double drift;     // the factor by which the machine may have slowed all functions alike
    double sigmas;
    bool by_total;
};

// Borrows the runs. A negative tolerance picks one that suits the event.
struct comparison *comparison_new(const struct run *runs, size_t run_count, bool by_total,
                                  double tolerance);
void comparison_free(struct comparison *comparison);
DEFINE_OWNED(comparison)

static inline const struct profile_event *run_event(const struct run *run)
{
    return &run->profile->events.items[run->event];
}

static inline struct cost run_cost(const struct run *run)
{
    return (struct cost){run_event(run)->weight, run_event(run)->samples};
}

// Judges any pair of costs from the first and the last run.
enum change comparison_judge(const struct comparison *comparison, struct cost before,
                             struct cost after, bool is_kernel);
