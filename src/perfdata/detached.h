// SPDX-License-Identifier: GPL-3.0-or-later
// Processes from which the kernel took their events, as it does at the exec of a program that is
// set-uid or unreadable. It writes an exit for them then, before any mapping of the new program.
#pragma once

#include "perfdata/record.h"

// Zero is the state before the first record.
struct detached {
    GHashTable *unmapped; // by pid, those with no mapping since their exec
    uint64_t count;
    char example[16]; // the name of one
};

// Takes every record that is not a sample, in order. Returns true for the exit of a detached
// process.
bool detached_observe(struct detached *detached, const struct record *record);
// Gives the cause and the remedy, if there were any.
void detached_warn(const struct detached *detached);
void detached_clear(struct detached *detached);
