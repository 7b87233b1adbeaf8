// SPDX-License-Identifier: GPL-3.0-or-later
// The chosen event of a profile, in the formats of other viewers.
#pragma once

#include "profile/profile.h"

#include <stdio.h>

// A failed write shows in the stream's error flag.
void export_pprof(const struct profile *profile, FILE *stream);
void export_callgrind(const struct profile *profile, FILE *stream);
void export_dot(const struct profile *profile, FILE *stream);
// These two need the timeline.
void export_speedscope(const struct profile *profile, FILE *stream);
void export_firefox(const struct profile *profile, FILE *stream);
