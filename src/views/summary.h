// SPDX-License-Identifier: GPL-3.0-or-later
// What a view covers, and how far it can be trusted. Files that stand alone carry this.
#pragma once

#include "profile/profile.h"
#include "views/json.h"
#include "views/numbers.h"

static inline const struct profile_event *shown_event(const struct profile *profile)
{
    return &profile->events.items[profile->event];
}

static inline bool weighs_time(const struct profile *profile)
{
    return shown_event(profile)->is_nanoseconds && !profile->weighs_samples;
}

// "nanoseconds", "samples" or "events"
const char *summary_unit(const struct profile *profile, const struct profile_event *event);
// "cpu-clock: 2.77 s in 2,770 samples; 3 incomplete (0.1%), 0 lost", as a new string.
char *summary_text(const struct profile *profile);
json_t *summary_json(const struct profile *profile, const struct profile_event *event);
// Ends a table from which small rows were left out.
void summary_print_omission(size_t rows, double min_percent, FILE *stream);

// A new string: "file.c:12", or the offset "+0x1a" where there is no line, or "" for a marker.
char *site_text(const struct profile *profile, const struct frame *frame);
