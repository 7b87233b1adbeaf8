// SPDX-License-Identifier: GPL-3.0-or-later
// The options that all reading commands share, and the loading that they ask for.
#pragma once

#include "profile/load.h"

#include <argp.h>
#include <sys/stat.h>

struct reading {
    const char *input;
    struct load_options load;
};

// Child parsers, whose input is a zeroed `struct reading`.
extern const struct argp input_argp;    // -i, --symfs, --vmlinux, --unwinder and -j
extern const struct argp counting_argp; // those, and --pid, --tid, --comm and --time
extern const struct argp reading_argp;  // those, and the options that pick and shape stacks
extern const struct argp checking_argp; // all but --hide
extern const struct argp shaping_argp;  // all but -i

void reading_clear(struct reading *reading);
// Whether `input`, which may be "-", is this file.
bool input_is_file(const char *input, const struct stat *file);
#define OWNED_READING CLEANUP(reading_clear) struct reading

// Loads `reading->input`, and sets `*event` to the one that the options pick. Says on standard
// error how many stacks were incomplete, how many samples were lost, and which events are not
// shown.
MUST_CHECK struct error *reading_load(const struct reading *reading, struct profile **result,
                                      uint32_t *event);
