// SPDX-License-Identifier: GPL-3.0-or-later
// A CPU with several kinds of core needs one event for each kind, such as cpu_core/cycles/ and
// cpu_atom/cycles/. To the user those are parts of one whole event, cycles.
#pragma once

#include "perfdata/recording.h"

// Most have one part, and its name.
struct whole_event {
    char *name;
    VEC(const struct event *) parts;
};

struct whole_events {
    VEC(struct whole_event) all; // in the order of their first parts
    VEC(uint32_t) of_part;       // by the index in the recording
    VEC(uint32_t) picked;        // in the order of the names
};

// Joins the recording's events, and picks those that the user has named, if any. "cycles" also
// picks "cycles:ppp". To name a part keeps all the parts of its event apart.
// `events` starts as zero, and borrows from the recording.
MUST_CHECK struct error *whole_events_find(const struct recording *recording,
                                           const char *const *names, size_t name_count,
                                           struct whole_events *events);
void whole_events_clear(struct whole_events *events);
#define OWNED_WHOLE_EVENTS CLEANUP(whole_events_clear) struct whole_events

// A new string: "mem-loads" for "cpu_core/mem-loads,ldlat=30/pp", or "cycles" for "cycles:u".
char *event_name_stem(const char *name);
// The length of "cpu_atom" in "cpu_atom/cycles/", or 0 if the name has no kind of core in front.
size_t event_name_core_length(const char *name);
