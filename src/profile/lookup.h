// SPDX-License-Identifier: GPL-3.0-or-later
// Finds functions by the name that a user typed.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

// Sets a new array with a flag for each function that has this name, short name or alias, but for
// those that only other events hit. A full name needs no return type or parameters. If no sample of
// the event holds one, the error lists names that are close.
MUST_CHECK struct error *lookup_function(const struct profile *profile, uint32_t event,
                                         const char *name, bool **matches);
// Whether `name` is one way to type the demangled name `full`.
bool name_answers_to(const char *full, const char *name);
