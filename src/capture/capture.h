// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel's rings as a source of records, whose stack copies have been trimmed.
#pragma once

#include "capture/options.h"
#include "perfdata/record.h"

struct capture;

// Opens the events. Nothing runs or is sampled yet. The options must outlive the capture.
// It forks, and it takes over the signals for good: call it before starting threads.
MUST_CHECK struct error *capture_open(const struct capture_options *options,
                                      struct capture **result);
void capture_free(struct capture *capture);
DEFINE_OWNED(capture)

// Its recording is complete from the start. It ends when the target does, or when time is up, or
// on SIGINT, SIGTERM or SIGHUP.
struct source *capture_source(struct capture *capture);
// What it would take to record the kernel's part too, in words; or NULL if nothing is lacking.
char *capture_kernel_remedy(const struct capture *capture);
MUST_CHECK struct error *capture_start(struct capture *capture);
// Whether one of those signals has come.
bool capture_is_interrupted(struct capture *capture);
// Closes the events, whether or not the source has ended. Returns whether the command still runs.
bool capture_stop(struct capture *capture);
// After that, waits for any command. Returns our exit status, or minus the signal of which to die.
int capture_await(struct capture *capture, bool has_failed);
