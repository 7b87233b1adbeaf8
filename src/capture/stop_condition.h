// SPDX-License-Identifier: GPL-3.0-or-later
// What ends a recording: the command's exit, a signal, or the clock.
#pragma once

#include "capture/child.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

// Set `signal_fd` to -1, initialise the lock, and zero the rest.
struct ending {
    struct child child;
    int signal_fd;             // readable when ending_is_due() has news
    _Atomic uint64_t deadline; // by the capture clock; 0 for none
    pthread_mutex_t lock;      // for taking signals
    int interruption;          // the last signal that asked for the end, or 0
};

// Call it after the fork, so that the command inherits none of this, and before starting threads.
// The signals stay blocked.
MUST_CHECK struct error *ending_catch_signals(struct ending *ending);
// Brings the end forward, if it was later. Safe from any thread.
void ending_limit(struct ending *ending, uint64_t nanoseconds_from_now);
bool ending_is_due(struct ending *ending);
// The last signal that asked for the end, or 0. Safe from any thread.
int ending_interruption(struct ending *ending);
// Milliseconds, for poll(): `longest`, or less if the deadline comes first.
int ending_timeout(const struct ending *ending, int longest);
// Waits for any command. Returns our exit status, or minus the signal of which to die.
int ending_await(struct ending *ending, bool has_failed);
void ending_clear(struct ending *ending);
