// SPDX-License-Identifier: GPL-3.0-or-later
// The command line of unspool record.
#pragma once

#include "capture/options.h"
#include "record/recorder.h"

struct record_options {
    const char *output;
    struct capture_options capture;
    struct recorder_options recorder;
};

// Exits on wrong usage. `options` starts as zero.
void record_options_parse(int argc, char **argv, struct record_options *options);
void record_options_clear(struct record_options *options);
