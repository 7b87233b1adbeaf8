// SPDX-License-Identifier: GPL-3.0-or-later
// Opens and loads the recording that a reading command's options name.
#pragma once

#include "cli/progress.h"
#include "cli/reading_options.h"
#include "profile/load.h"

#include <sys/stat.h>

// Zero is closed.
struct recording_input {
    struct source *source; // draws a progress bar if reading takes long
    struct reader *reader;
    struct progress progress;
    struct dump_code *dump_code;
};

// For a command that needs the records, and not a profile. `input` must not move afterwards.
MUST_CHECK struct error *recording_input_open(const struct reading *reading,
                                              struct recording_input *input);
void recording_input_clear(struct recording_input *input);
#define OWNED_RECORDING_INPUT CLEANUP(recording_input_clear) struct recording_input

// Whether `input`, which may be "-", is this file.
bool input_is_file(const char *input, const struct stat *file);

// Sets `*event` to the one that the options pick. Says on standard error how many stacks were
// incomplete, how many samples were lost, and which events are not shown.
MUST_CHECK struct error *reading_load(const struct reading *reading, struct profile **result,
                                      uint32_t *event);
// The same for a command that goes on to read the binaries. Declare `input` before `loaded`, so
// that it is cleared last.
MUST_CHECK struct error *reading_open(const struct reading *reading, struct recording_input *input,
                                      struct loaded *loaded);
