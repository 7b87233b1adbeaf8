// SPDX-License-Identifier: GPL-3.0-or-later
// Processes from which the kernel took their events, as it does at the exec of a program that is
// set-uid or unreadable. It writes an exit for them then, before any mapping of the new program.
#pragma once

#include "perfdata/record.h"

// Zero is the state before the first record.
struct dropouts {
    GHashTable *unmapped; // by pid, those with no mapping since their exec
    uint64_t count;
    char example[16]; // the name of one
};

// Takes every record that is not a sample, in order. Returns true for the exit of a dropout.
bool dropouts_observe(struct dropouts *dropouts, const struct record *record);
// Gives the cause and the remedy, if there were any.
void dropouts_warn(const struct dropouts *dropouts);
void dropouts_clear(struct dropouts *dropouts);
