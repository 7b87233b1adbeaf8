// SPDX-License-Identifier: GPL-3.0-or-later
// What a view covers, and how far it can be trusted. Files that stand alone carry this.
#pragma once

#include "profile/profile.h"
#include "views/json.h"
#include "views/numbers.h"

static inline bool weighs_time(const struct profile *profile, uint32_t event)
{
    return profile->events.items[event].is_nanoseconds && !profile->weighs_samples;
}

// Folded text names no thread, and does not say what it counts or what was lost.
static inline bool is_folded(const struct profile *profile)
{
    return profile->threads.count && !profile->threads.items->comm;
}

// "nanoseconds", "samples", "cycles" or "events"
const char *summary_unit(const struct profile *profile, uint32_t event);
// "cpu-clock: 2.77 s in 2,770 samples; 3 incomplete (0.1%), 0 lost", as a new string.
char *summary_text(const struct profile *profile, uint32_t event);
json_t *summary_json(const struct profile *profile, uint32_t event);
// Ends a table from which small rows were left out.
void summary_print_omission(size_t rows, double min_percent, FILE *stream);

// A new string: "file.c:12", or the offset "+0x1a" where there is no line, or "" for a marker.
char *place_text(const struct profile *profile, const struct frame *frame);
// The same for people, with a mark if the call was a tail call.
char *site_text(const struct profile *profile, const struct frame *frame);
