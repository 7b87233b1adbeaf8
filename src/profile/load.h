// SPDX-License-Identifier: GPL-3.0-or-later
// From a whole recording to one profile.
#pragma once

#include "profile/load_options.h"
#include "profile/profile.h"

// Sets `*event` to the one that the options pick.
MUST_CHECK struct error *profile_load(struct source *source, const struct load_options *options,
                                      struct profile **result, uint32_t *event);
