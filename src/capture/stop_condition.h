// SPDX-License-Identifier: GPL-3.0-or-later
// What ends a recording: the command's exit, a signal, or the clock.
#pragma once

#include "capture/child.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

// Set `signal_fd` to -1, initialise the lock, and zero the rest.
struct stop_condition {
    struct child child;
    int signal_fd;             // readable when stop_condition_is_due() has news
    _Atomic uint64_t deadline; // by the capture clock; 0 for none
    pthread_mutex_t lock;      // for taking signals
    int interruption;          // the last signal that asked for the end, or 0
};

// Call it after the fork, so that the command inherits none of this, and before starting threads.
// The signals stay blocked.
MUST_CHECK struct error *stop_condition_catch_signals(struct stop_condition *stop);
// Brings the end forward, if it was later. Safe from any thread.
void stop_condition_limit(struct stop_condition *stop, uint64_t nanoseconds_from_now);
bool stop_condition_is_due(struct stop_condition *stop);
// The last signal that asked for the end, or 0. Safe from any thread.
int stop_condition_interruption(struct stop_condition *stop);
// Milliseconds, for poll(): `longest`, or less if the deadline comes first.
int stop_condition_timeout(const struct stop_condition *stop, int longest);
// Waits for any command. Returns our exit status, or minus the signal of which to die.
int stop_condition_await(struct stop_condition *stop, bool has_failed);
void stop_condition_clear(struct stop_condition *stop);
