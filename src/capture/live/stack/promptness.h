// SPDX-License-Identifier: GPL-3.0-or-later
// Judges whether a thread left its CPU straight after a sample, before it could run again.
#pragma once

#include "capture/live/stack/witness.h"

enum {
    PROMPTNESS_HISTORY = 63
};

// Belongs to the thread that does the preempting. A gap is the time from a sample to the switch.
struct promptness {
    bool is_realtime;
    uint64_t ready_since; // before that, a sample may have found the thread blocked in other work
    uint64_t longest_gap; // that could still be a prompt one on this machine
    uint32_t gaps[PROMPTNESS_HISTORY]; // the latest of those
    uint64_t gap_count, usual_gap;
    uint64_t trials; // so far, up to a limit
    double success;  // the share of recent gaps that were short enough
};

// Also asks the scheduler to run the calling thread as soon as it is woken.
void promptness_init(struct promptness *promptness);
bool promptness_accepts(struct promptness *promptness, uint64_t sample_time,
                        const struct departure *departure);
