// SPDX-License-Identifier: GPL-3.0-or-later
// The options that all reading commands share, and the loading that they ask for.
#pragma once

#include "profile/load.h"

#include <argp.h>

struct reading {
    const char *input;
    struct load_options load;
};

// Child parsers, whose input is a zeroed `struct reading`. The first has -i, --symfs, --vmlinux,
// --unwinder and -j; the second has those, and the options that pick samples and shape stacks.
extern const struct argp input_argp;
extern const struct argp reading_argp;

void reading_clear(struct reading *reading);
#define OWNED_READING CLEANUP(reading_clear) struct reading

// Loads `reading->input`, with a progress bar if that takes long. Says on standard error how many
// stacks were incomplete, how many samples were lost, and which events are not shown.
MUST_CHECK struct error *reading_load(const struct reading *reading, struct profile **result);
