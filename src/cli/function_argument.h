// SPDX-License-Identifier: GPL-3.0-or-later
// The FUNCTION that callers, callees and annotate take.
#pragma once

#include "cli/reading_options.h"
#include "profile/profile.h"

// For the keys that a command's parser does not know itself.
error_t function_argument_parse(int key, const char *value, struct argp_state *state,
                                const char **name);
// A full name means one overload or instance, which short names would merge with the others.
bool function_argument_is_full(const char *name);
// Makes `*name` a string of the profile's, and sets `*matches` as lookup_function() does.
MUST_CHECK struct error *function_argument_find(const struct reading *reading,
                                                struct profile *profile, const char **name,
                                                bool **matches);
