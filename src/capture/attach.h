// SPDX-License-Identifier: GPL-3.0-or-later
// Opens the events on processes and threads that are already running.
#pragma once

#include "capture/sampling.h"

typedef VEC(struct thread_ids) thread_list;

// `threads` receives those that have events of their own. The threads that they start inherit them.
MUST_CHECK struct error *attach_targets(const struct capture_options *options,
                                        struct sampling *sampling, thread_list *threads);
// Appends the threads that a process has now.
void threads_of_process(int32_t pid, thread_list *threads);
