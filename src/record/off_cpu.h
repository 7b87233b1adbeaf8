// SPDX-License-Identifier: GPL-3.0-or-later
// Turns the sample taken as a thread leaves its CPU into one that weighs its time away.
// The sample is held until the thread is back, and is written with the time of its return.
#pragma once

#include "perfdata/sample.h"

struct absence;

// Zero is empty.
struct off_cpu {
    struct idmap by_tid;
    VEC(struct absence) absences;
    uint64_t last_time, exits;
};

// Returns where to put the sample, after any notes that belong to it; or NULL to drop it.
GByteArray *off_cpu_hold(struct off_cpu *off_cpu, const struct sample *sample);
// Takes every other record, in order, and appends the sample that it completes to `records`.
// Returns true for a switch, which is of no further use.
bool off_cpu_observe(struct off_cpu *off_cpu, const struct record *record, GByteArray *records);
// Appends the samples of the threads that are still away.
void off_cpu_finish(struct off_cpu *off_cpu, GByteArray *records);
void off_cpu_clear(struct off_cpu *off_cpu);
