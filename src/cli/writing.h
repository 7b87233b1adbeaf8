// SPDX-License-Identifier: GPL-3.0-or-later
// What the commands that write a recording share.
#pragma once

#include "base/output.h"
#include "record/recorder.h"

// Zero is closed.
struct writing {
    struct output *output;
    struct destination destination;
};

// "-" is standard output. A file is private, and has a temporary name until it is published.
// Fails if publishing is bound to.
MUST_CHECK struct error *writing_open(const char *path, struct writing *writing);
// Fails if publishing would destroy `input`.
MUST_CHECK struct error *writing_spare(const struct writing *writing, const char *input);
// Gives the file its name, and keeps a recording that had it as NAME.old. Writing may go on.
MUST_CHECK struct error *writing_publish(struct writing *writing);
void writing_clear(struct writing *writing);
#define OWNED_WRITING CLEANUP(writing_clear) struct writing

// Says on standard error what was written.
void writing_summarize(const struct writing *writing, const struct recorder_summary *summary);
