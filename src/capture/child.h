// SPDX-License-Identifier: GPL-3.0-or-later
// The command, which waits between fork and exec until its events are open.
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct child {
    pid_t pid; // 0 if there is none, or once it has been reaped
    int socket;
    const char *program;
    bool is_started;
    int status; // from waitpid()
};

MUST_CHECK struct error *child_fork(char **command, bool keep_stdout_clear, struct child *child);
// Replaces the waiting child by a copy, which inherits the events that were opened on it.
//
// At a switch between two threads whose events are inherited alike, the kernel saves time by
// swapping the events and their counts. It gets the counts wrong if one thread holds the originals,
// and forbidding the swap slows a program that switches often several times over.
MUST_CHECK struct error *child_replace(struct child *child);
// Returns once the program runs, or has failed to.
MUST_CHECK struct error *child_start(struct child *child);
// Collects the exit status if the child has ended, and returns whether it has.
bool child_reap(struct child *child);
// A child that was not started ends without running anything. One that was is left running.
void child_dismiss(struct child *child);
