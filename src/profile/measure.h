// SPDX-License-Identifier: GPL-3.0-or-later
// What an event counts, as far as that decides which ratios of two events mean something.
#pragma once

#include "perfdata/counts.h"
#include "perfdata/event_parts.h"

enum quantity {
    QUANTITY_OTHER,
    QUANTITY_CYCLES,
    QUANTITY_STALLED_CYCLES,
    QUANTITY_INSTRUCTIONS,
    QUANTITY_ACCESSES,
    QUANTITY_MISSES,
};

struct measure {
    enum quantity quantity;
    uint32_t subject; // equal for the accesses and the misses of one thing, or 0 if it is unknown
    uint32_t scope;   // equal for events that count in the same modes, on the same kinds of core
    double scale;     // over 1 if the event had a counter for only part of the time
};

enum ratio_kind {
    RATIO_NONE,
    RATIO_PER_CYCLE,    // instructions
    RATIO_PER_THOUSAND, // misses, for a thousand instructions
    RATIO_MISS_RATE,
    RATIO_STALL_RATE,
};

struct measure measure_of(const struct whole_event *event, const struct coverage *coverage);
// It means something only if their scopes are equal too.
enum ratio_kind measure_ratio(const struct measure *numerator, const struct measure *denominator);
