// SPDX-License-Identifier: GPL-3.0-or-later
// One event of a profile, in the formats of other viewers. Where a format has a table of binaries,
// that lists all of the profile's.
#pragma once

#include "profile/profile.h"

#include <stdio.h>

// A failed write shows in the stream's error flag.
void export_pprof(const struct profile *profile, uint32_t event, FILE *stream);
void export_callgrind(const struct profile *profile, uint32_t event, FILE *stream);
void export_dot(const struct profile *profile, uint32_t event, FILE *stream);
// These two need the timeline.
void export_speedscope(const struct profile *profile, uint32_t event, FILE *stream);
void export_firefox(const struct profile *profile, uint32_t event, FILE *stream);
