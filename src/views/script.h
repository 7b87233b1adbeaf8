// SPDX-License-Identifier: GPL-3.0-or-later
// One block for each sample of the timeline, in the layout of perf script.
#pragma once

#include "profile/profile.h"

#include <stdio.h>

struct script_options {
    bool show_methods, show_lines;
};

void script_print(const struct profile *profile, const struct script_options *options,
                  FILE *stream);
