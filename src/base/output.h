// SPDX-License-Identifier: GPL-3.0-or-later
// A result file that replaces its predecessor only once it is whole.
#pragma once

#include "base/error.h"
#include "base/guard.h"

#include <stdio.h>
#include <sys/types.h>

struct output {
    FILE *stream;
    char *path;      // NULL for standard output
    char *temporary; // NULL when writing in place: to a descriptor, a pipe or a device
};

// True for NULL, "-", and the likes of /dev/stdout.
bool output_is_standard(const char *path);
// The umask applies to `mode`.
MUST_CHECK struct error *output_open(const char *path, mode_t mode, struct output **result);
// Reports any earlier failure of the stream, and gives the file its name.
MUST_CHECK struct error *output_commit(struct output *output);
// Removes a file that was not committed.
void output_free(struct output *output);
DEFINE_OWNED(output)
