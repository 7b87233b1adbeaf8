// SPDX-License-Identifier: GPL-3.0-or-later
// What a sample says of the load or store that caused it, beside its address.
#pragma once

#include "perfdata/sample.h"

enum {
    MEMORY_LEVEL_COUNT = 64
};

// Each is 0 if the event does not tell it.
struct memory_access {
    uint32_t latency; // in cycles
    uint8_t level;    // where the data was found; below MEMORY_LEVEL_COUNT
};

struct memory_access sample_memory_access(const struct record *record, const struct sample *sample);
// A new string, such as "L2", "remote RAM" or "L1 miss"; NULL for 0.
char *memory_level_name(uint8_t level);
