// SPDX-License-Identifier: GPL-3.0-or-later
// From a recording to a profile.
#pragma once

#include "profile/filter.h"
#include "profile/profile.h"
#include "stacks/pipeline.h"

struct load_options {
    const char *event; // or NULL for the first that has samples
    bool all_events;   // keep the buckets of the other events too
    bool want_timeline, want_lines;
    bool weigh_samples, no_inlines, full_names;
    struct sample_filter filter;
    GRegex *hide, *focus; // or NULL
    const char *symfs;
    struct pipeline_options pipeline;
};

MUST_CHECK struct error *profile_load(struct source *source, const struct load_options *options,
                                      struct profile **result);
