// SPDX-License-Identifier: GPL-3.0-or-later
// From a whole recording to one profile.
#pragma once

#include "profile/collector.h"

// A profile, and the stages that made it, which have the binaries and the symbols. Zero is empty.
struct loaded {
    struct pipeline *pipeline;
    struct collector *collector;
    struct profile *profile;
    uint32_t event; // the one that the options pick
};

// `loaded` borrows the source and the options.
MUST_CHECK struct error *loaded_read(struct source *source, const struct load_options *options,
                                     struct loaded *loaded);
void loaded_clear(struct loaded *loaded);
#define OWNED_LOADED CLEANUP(loaded_clear) struct loaded

// Keeps only the profile, and sets `*event` to the one that the options pick.
MUST_CHECK struct error *profile_load(struct source *source, const struct load_options *options,
                                      struct profile **result, uint32_t *event);
