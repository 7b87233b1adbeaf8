// SPDX-License-Identifier: GPL-3.0-or-later
// perf's names for the events that every kernel defines.
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

// For hardware, software and cache events: a new string, or NULL if perf has no name for it.
char *event_generic_name(uint32_t type, uint64_t config);
// A new string with the modifiers, for a recording that does not name its events.
char *event_name_from_attr(const struct perf_event_attr *attr);
