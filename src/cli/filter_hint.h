// SPDX-License-Identifier: GPL-3.0-or-later
// Names the options that may have removed what a user looks for.
#pragma once

#include "profile/load.h"

// A new string such as "--comm and --time", or "". `of_frames` adds --hide and --no-inline.
char *filter_hint_options(const struct load_options *options, bool of_frames);
// For a view that kept no sample. Says nothing unless options are the cause.
void filter_hint_print(const struct load_options *options, struct sample_span recorded);
